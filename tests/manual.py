"""Reads the pages of the manual, and runs their code blocks.

The language of a fenced block says what happens to it:

    console   Each `$ command` is run, and must print the lines below it. `...` stands for any text, and
              times and losses may differ. A command that is meant to fail shows its `c4forge: ` message,
              or is followed by `$ echo $?`.
    sh        Each line is run, and must succeed.
    python    It is run. If a `text` block follows directly, the code must print that text.
    toml      It must parse.

A comment on the line before a block changes that:

    <!-- file: NAME -->        The block is saved under this name.
    <!-- needs: cloud -->      It is not run. The same holds for `needs: gpu`.
    <!-- tested by: PATH -->   It is not run here, since that test or script covers it.
"""

import contextlib
import dataclasses
import doctest
import importlib
import io
import re
import shlex
import subprocess
import textwrap
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGES = ["README.md", *sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/**/*.md"))]

RUN_LANGUAGES = ("console", "sh", "python", "toml")
SHOWN_LANGUAGES = ("text", "json", "mermaid")

_BLOCK = re.compile(
    r"(?P<comments>(?:^ *<!--.*-->\n)*)"
    r"^(?P<indent> *)```(?P<language>\w*)\n(?P<body>(?s:.*?))^(?P=indent)```$",
    re.MULTILINE,
)
_MARK = re.compile(r"<!-- (file|needs|tested by): (.+?) -->")
# Times and rates depend on the machine, and so do the last digits of a loss.
_VARYING_NUMBER = re.compile(
    r"\d[\d,.]*(?= (ms|s|min|seconds?|minutes?|MB/s|tokens/s)\b)|(?<=MFU )\d+|(?<=loss )\d+\.\d+"
)
# A build prints one of these after half a minute, as when it compiles its kernels.
_PROGRESS_LINE = re.compile(r"^.* \d+% \|.*\| .* left.*\n", re.MULTILINE)
_PROGRAMS = {"c4forge": "c4forge.pipelines.cli", "c4forge-t5": "c4forge.model.cli"}
_ASK_STATUS = "echo $?"


@dataclasses.dataclass
class Block:
    language: str
    text: str
    marks: dict[str, str]
    indent: str
    line: int
    # Where the text between the fences lies in the page.
    start: int
    end: int
    # For Python code: the block that shows what it prints.
    output: Block | None = None

    @property
    def is_run(self):
        return not self.marks.keys() & {"needs", "tested by"}


@dataclasses.dataclass
class Command:
    # As the page has it, with any continuation lines.
    text: str
    output: str = ""


@dataclasses.dataclass
class Result:
    status: int
    output: str


def blocks_of(page_text):
    blocks = []
    previous_end = 0
    for found in _BLOCK.finditer(page_text):
        block = Block(
            language=found["language"],
            text=re.sub(f"(?m)^{found['indent']}", "", found["body"]),
            marks=dict(_MARK.findall(found["comments"])),
            indent=found["indent"],
            line=page_text.count("\n", 0, found.start("body")),
            start=found.start("body"),
            end=found.end("body"),
        )
        is_adjacent = not page_text[previous_end : found.start("indent")].strip()
        if blocks and blocks[-1].language == "python" and block.language == "text" and is_adjacent:
            blocks[-1].output = block
        blocks.append(block)
        previous_end = found.end()
    return blocks


def prose_of(page_text):
    """Return the page without its fenced blocks."""
    return _BLOCK.sub("", page_text)


def commands_of(block):
    commands = []
    is_continued = False
    for line in block.text.splitlines():
        if is_continued:
            commands[-1].text += f"\n{line}"
        elif block.language == "sh":
            if line.strip() and not line.startswith("#"):
                commands.append(Command(line))
        elif line.startswith("$ "):
            commands.append(Command(line.removeprefix("$ ")))
        else:
            commands[-1].output += f"{line}\n"
            continue
        is_continued = line.endswith("\\")
    return commands


def matches(shown, printed):
    def comparable(text):
        lines = [line.rstrip() for line in _VARYING_NUMBER.sub("0", text).splitlines()]
        return "\n".join(lines).strip("\n")

    return doctest.OutputChecker().check_output(comparable(shown), comparable(printed), doctest.ELLIPSIS)


class Session:
    """Runs the blocks of one page in the current folder, and notes each output that differs from the page."""

    def __init__(self, page):
        self.page = page
        self.python_globals = {"__name__": "__main__"}
        self.last_status = 0
        # Each block whose output differs, with the text that it should have.
        self.corrections = []

    def run(self, block):
        if block.language == "toml":
            tomllib.loads(block.text)
        if "file" in block.marks:
            path = Path(block.marks["file"])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(block.text, "utf-8")
        elif block.language == "python":
            self._run_python(block)
        elif block.language in ("console", "sh"):
            self._run_commands(block)

    def corrected(self, page_text):
        for block, text in reversed(self.corrections):
            page_text = (
                page_text[: block.start] + textwrap.indent(text, block.indent) + page_text[block.end :]
            )
        return page_text

    def _run_python(self, block):
        code = compile("\n" * block.line + block.text, ROOT / self.page, "exec")
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, self.python_globals)
        if block.output and not matches(block.output.text, printed.getvalue()):
            self.corrections.append((block.output, printed.getvalue()))

    def _run_commands(self, block):
        commands = commands_of(block)
        is_stale = False
        for command, following in zip(commands, [*commands[1:], None], strict=True):
            result = self._run_command(command.text)
            self.last_status = result.status
            is_failure_shown = re.search(r"(?m)^c4forge(-t5)?: ", command.output)
            is_status_shown = following and following.text == _ASK_STATUS
            assert result.status == 0 or is_failure_shown or is_status_shown, (
                f"{self.page}:{block.line}: `{command.text}` exited with {result.status}:\n{result.output}"
            )
            printed = _PROGRESS_LINE.sub("", result.output)
            if block.language == "console" and not matches(command.output, printed):
                command.output = "".join(f"{line.rstrip()}\n" for line in printed.splitlines())
                is_stale = True
        if is_stale:
            text = "".join(f"$ {command.text}\n{command.output}" for command in commands)
            self.corrections.append((block, text))

    def _run_command(self, text):
        if text == _ASK_STATUS:
            return Result(0, f"{self.last_status}\n")
        joined = text.replace("\\\n", " ")
        words = shlex.split(joined, comments=True)
        if words[0] in _PROGRAMS and not _needs_a_shell(joined):
            return _run_in_this_process(_PROGRAMS[words[0]], words[1:])
        finished = subprocess.run(
            ["bash", "-ec", text],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        return Result(finished.returncode, finished.stdout)


def _needs_a_shell(command):
    unquoted = re.sub(r"""'[^']*'|"[^"$`]*"| # .*""", "", command)
    return bool(re.search(r"[|<>;&*?$`~]", unquoted))


def _run_in_this_process(module, arguments):
    """Run a command here, which saves loading Beam or PyTorch for each."""
    terminal = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
    with contextlib.redirect_stdout(terminal), contextlib.redirect_stderr(terminal):
        try:
            status = importlib.import_module(module).main(arguments)
        except SystemExit as request:
            status = request.code
    return Result(status, terminal.buffer.getvalue().decode())
