"""The process in which fastText trains. Within the user's own, Ctrl-C could not stop it."""

import json
import signal
import sys


def main(lines: str, model: str, settings: str) -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        import fasttext

        fasttext.train_supervised(lines, **json.loads(settings)).save_model(model)
    except Exception as error:
        print(f"{type(error).__name__}: {error}".rstrip("."))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
