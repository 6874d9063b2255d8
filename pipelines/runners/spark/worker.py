"""What a Spark executor starts: Beam's Python worker, pointed at the executor's services."""

import argparse
import gc
import os
import threading
import time

from ..quiet import do_without_beams_connectors, quiet_beam


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--id", required=True)
    parser.add_argument("--provision_endpoint", required=True)
    args, _ = parser.parse_known_args()
    threading.Thread(target=_exit_with_executor, args=(os.getppid(),), daemon=True).start()

    # Workers start again for each stage, so they must start quickly.
    do_without_beams_connectors()
    with quiet_beam():
        from apache_beam.runners.worker import sdk_worker_main
    gc.freeze()
    os.environ.update(_ask_for_settings(args.provision_endpoint, args.id))
    sdk_worker_main.main([])


def _ask_for_settings(provision_endpoint: str, worker_id: str) -> dict[str, str]:
    """Ask the executor for its options and endpoints, and return them as Beam's environment variables."""
    import grpc
    from apache_beam.portability.api import beam_provision_api_pb2, beam_provision_api_pb2_grpc
    from google.protobuf import json_format, text_format

    with grpc.insecure_channel(provision_endpoint) as channel:
        service = beam_provision_api_pb2_grpc.ProvisionServiceStub(channel)
        request = beam_provision_api_pb2.GetProvisionInfoRequest()
        info = service.GetProvisionInfo(request, metadata=[("worker_id", worker_id)]).info
    return {
        "WORKER_ID": worker_id,
        "PIPELINE_OPTIONS": json_format.MessageToJson(info.pipeline_options),
        "CONTROL_API_SERVICE_DESCRIPTOR": text_format.MessageToString(info.control_endpoint),
        "LOGGING_API_SERVICE_DESCRIPTOR": text_format.MessageToString(info.logging_endpoint),
    }


def _exit_with_executor(executor_pid: int) -> None:
    while os.getppid() == executor_pid:
        time.sleep(0.2)
    os._exit(1)


if __name__ == "__main__":
    main()
