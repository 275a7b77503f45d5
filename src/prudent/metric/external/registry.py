"""Loading a large model by its name."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from prudent.core.errors import InputError
from prudent.core.identity import FOLDER, ModelId, ModelSpec, fingerprint, is_same
from prudent.metric.external.protocol import OutsideModel
from prudent.metric.shapes import Estimator
from prudent.models.loading import require_local

_CHAT = "mqm:"

_METRICX = re.compile("metricx-(?:23-qe|23|24)")


def load_outside(
    name: str, running: Mapping[str, Any], revision: str | None = None
) -> OutsideModel | Estimator:
    """Load a large model. COMET's regression metrics have our shape, so they are estimators.

    Args:
        running: Fields of a `ModelSpec`.
    """
    if name.startswith(_CHAT):
        from prudent.metric.external.chat import ChatAnnotator

        own = dict(running)
        if "base_url" in own:
            own.pop("dtype", None)  # it is then the encoder's alone
        elif revision and not revision.startswith(FOLDER):
            own["revision"] = revision
        return ChatAnnotator(ModelSpec(name=name.removeprefix(_CHAT), **own))
    require_local(f"the metric {name}")
    device, dtype = local_options(running)
    kind, _, rest = name.partition(":")
    if not (rest and _METRICX.fullmatch(kind)):
        named = [*_METRICX.findall(name.lower())]
        kind, rest = named[-1] if named else "", name
    if kind:
        from prudent.metric.external.metricx import MetricX

        return MetricX(kind, rest, device, dtype, revision)
    from prudent.metric.comet import Checkpoint, comet_files
    from prudent.metric.external.unified import UnifiedComet

    checkpoint = Checkpoint.read(*(files := comet_files(name)))
    if not checkpoint.is_unified:
        encoder = checkpoint.encoder(device, dtype)
        return Estimator(encoder, checkpoint.head(encoder))
    where = str(Path(name).absolute()) if Path(name).exists() else name
    return UnifiedComet(ModelId(where, fingerprint(files), dtype), checkpoint, device, dtype)


def reload_outside(id: ModelId, running: Mapping[str, Any]) -> OutsideModel:
    """Load the very model that error bars were fitted to. A file never picks an endpoint."""
    if id.endpoint and not running.get("base_url"):
        raise InputError(f"{id.name} is at an endpoint; add `base_url` {id.endpoint}")
    found = load_outside(id.name, running, id.revision)
    if not (isinstance(found, OutsideModel) and is_same(id.revision, found.id.revision)):
        raise InputError(
            f"{id.name} has changed since these error bars were fitted to it; calibrate it again"
        )
    return found


def local_options(
    running: Mapping[str, Any], *, has_outside: bool = False
) -> tuple[str | None, str | None]:
    """Return the device and the dtype, and refuse other options without an outside model."""
    if not has_outside and (others := sorted(running.keys() - {"device", "dtype"})):
        raise InputError(f"`{others[0]}` applies only to a chat model, named as {_CHAT}MODEL")
    return running.get("device"), running.get("dtype")
