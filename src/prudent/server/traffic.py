"""The view of a running server's log, and the labelling of its replies."""

from functools import cache
from itertools import chain, count
from pathlib import Path
from typing import Any

from fastapi import FastAPI

from prudent.core.settings.server import KEY_VARIABLE, is_loopback
from prudent.formats.logs import Log
from prudent.formats.opening import File
from prudent.report.traffic import traffic_in
from prudent.server.guards import FaultError
from prudent.server.marking import marking_app
from prudent.server.service import Service
from prudent.study.log_labels import LogMarking
from prudent.study.marks import Marking


def traffic_of(service: Service) -> dict[str, Any]:
    path = _readable_log(service)
    found = traffic_in(Log(File("the log", path, "utf-8"), is_own=True), service.running.pipeline)
    is_broken = found["audit"] and found["audit"]["verdict"] == "broken"
    command = service.offer("audit", path, {"sequential": True}) if is_broken else None
    return found | {"log": str(path), "policy": service.described(), "command": command}


def labelling_app(service: Service) -> FastAPI:
    @cache
    def marking() -> Marking:
        return LogMarking(_readable_log(service), service.running.pipeline.policy.calibration)

    def next_step(risk: float) -> str:
        names = chain(["policy.json"], (f"policy-{number}.json" for number in count(2)))
        unused = next(name for name in names if not Path(name).exists())
        return service.offer("calibrate", service.log_path(), {"risk": risk, "output": unused})

    return marking_app(marking, next_step)


def _readable_log(service: Service) -> Path:
    """Return the log, unless strangers could then read what the server's callers asked."""
    serving, path = service.serving, service.log_path()
    is_shared = serving.allow_host or serving.allow_origin or not is_loopback(serving.host)
    if is_shared and not serving.key:
        raise FaultError(
            403,
            "needs_key",
            "others can reach this server and it has no key, so it does not show its log; start "
            f"it with a key in {KEY_VARIABLE}",
        )
    return path
