"""`levbag run` and `levbag check`."""

import gc
import os
import signal
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

ConfigFile = Annotated[
    Path, typer.Option("--config", metavar="FILE", help="The service's YAML config.")
]


def run(config_file: ConfigFile) -> None:
    """Run the service.

    On SIGTERM or Ctrl-C it commits its work, takes a snapshot and exits.
    """
    from levbag.config.kafka import reveal, secrets_in
    from levbag.config.loading import load_config
    from levbag.config.registry import registry_secrets
    from levbag.config.storage import storage_secrets
    from levbag.observability import logs

    config = load_config(config_file)
    secrets = secrets_in(reveal(config.kafka)) + storage_secrets(config.snapshots.options)
    secrets += registry_secrets(config.input.schema_registry)
    secrets += registry_secrets(config.output.schema_registry)
    if config.serve and config.serve.token:
        secrets.append(config.serve.token.get_secret_value())
    logs.configure(config.log, config.name, secrets)
    # Until there is a replica to stop, there is nothing to finish.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))

    from levbag.cli.wiring import build_replica
    from levbag.runtime.watchdog import start_watchdog

    replica = build_replica(config)

    def stop(number: int, _: object) -> None:
        replica.stop()
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A second Ctrl-C doesn't wait.

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    # The loop makes short-lived containers by the million and no cycles: the usual pace of
    # garbage collection would cost a tenth of its time.
    gc.set_threshold(100_000, 5, 5)
    start_watchdog(replica.monitor)
    replica.run()
    if replica.is_compiling:
        os._exit(0)  # Nothing is open yet, and an orderly exit would wait for LLVM, or crash it.


def check(
    config_file: ConfigFile,
    offline: Annotated[
        bool, typer.Option("--offline", help="Check only the config file, and connect to nothing.")
    ] = False,
) -> None:
    """Validate a config, and test its broker, topics, schema registry and snapshot store."""
    from levbag.cli.wiring import build_context, try_offline
    from levbag.config.loading import load_config

    config = load_config(config_file)
    timeouts = try_offline(config)
    print(f"ok  {config_file} is valid")
    if offline:
        return

    from levbag.observability.http import is_free
    from levbag.runtime.preflight import check_environment
    from levbag.serving.tls import Certificate

    addresses = {"http": config.http.listen, "serve": config.serve and config.serve.listen}
    for section, listen in addresses.items():
        if listen and not is_free(listen, section):
            print(f"ok  {listen} is in use. Unless a replica has it, change {section}.listen")
    if config.serve and config.serve.tls:
        Certificate(config.serve.tls)
        print(f"ok  {config.serve.tls.certificate} goes with its key")
    context = replace(build_context(config), timeouts=timeouts)
    for line in check_environment(context):
        print(line, flush=True)
