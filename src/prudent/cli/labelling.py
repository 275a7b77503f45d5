"""`prudent label`."""

from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from prudent.cli import flags, messages
from prudent.cli.command import command, own
from prudent.core.errors import InputError, MissingExtraError
from prudent.core.settings.studies import require_share

_SHEET, _PORT, _RISK = Path("marks.csv"), 8001, 0.1


@command(
    own(
        "output",
        f"The xlsx, CSV or TSV sheet to write. With --serve the default is {_SHEET}.",
        Path,
        metavar="SHEET",
    ),
    own("overwrite", "Replace an existing sheet, and lose any marks in it.", bool),
    own(
        "serve",
        "Open a local web page for marking by keyboard. Repeat the command to resume.",
        bool,
    ),
    own("port", f"With --serve, the page's port; 0 takes a free one. Default: {_PORT}.", int),
    own(
        "risk",
        "With --serve, the error rate for which the page forecasts the chance of a certificate. "
        f"Default: {_RISK}.",
        float,
    ),
    own(
        "translations",
        "Read FILE as a table of translations. XLIFF, TMX and PO files always are.",
        bool,
    ),
    [*flags.CLAIMS, *flags.STUDY],
    common="output serve port risk claims translations policy columns overwrite",
    epilog=flags.ABOUT_FILE,
)
@flags.file
def label(file: str, serve: bool = False, **settings: Any) -> None:
    """Mark answers, claims or translations right or wrong.

    It writes a sheet for you to fill in, or with --serve opens a page.

    Example: prudent label beliefs.jsonl --serve -o marks.csv
    """
    if serve:
        return _serve(file, **settings)
    for name in settings.keys() & {"port", "risk"}:
        raise InputError(f"`{name}` applies to `serve`")
    from prudent.api.labelling import write_pile

    kind, items, _ = write_pile(file, **settings)
    then = "`prudent calibrate` as --marks, with the same beliefs and flags"
    then = "`prudent metric score --miss-rate` as --labels" if kind == "translation" else then
    return messages.say(
        f"{len(items):,} {kind}s to mark: put yes or no under 'correct', from the top down; then "
        f"give the sheet to {then}"
    )


def _serve(
    file: str, output: Path = _SHEET, port: int = _PORT, risk: float = _RISK, **settings: Any
) -> None:
    if not all(map(find_spec, ("fastapi", "uvicorn", "prometheus_client"))):
        raise MissingExtraError("the page", "serve")
    if "overwrite" in settings:
        raise InputError("`serve` goes on with its sheet; for a fresh one, choose another `output`")
    require_share("risk", risk)
    from prudent.api.labelling import desk_for
    from prudent.server import labelling, listening

    with listening.bound(labelling.Loopback(port=port)) as listener:
        marking, next_step = desk_for(file, output, **settings)
        server = labelling.server_for(marking, risk, next_step)
        said = f"mark at {{}}; each mark is saved in {output} at once, and Ctrl-C ends"
        with suppress(KeyboardInterrupt):
            labelling.listen(server, listener, lambda url: messages.say(said.replace("{}", url, 1)))
    if marked := marking.state()["marked"]:
        messages.say(f"{marked:,} marks are in {output}. Next: {next_step(risk)}")
