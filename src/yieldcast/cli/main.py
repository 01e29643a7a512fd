"""The `yieldcast` command: its subcommands, and how it ends on an error."""

import atexit
import gc
import importlib
import pkgutil
import sys
from typing import Annotated

import typer

from yieldcast.cli import commands
from yieldcast.core.errors import YieldcastError, describe

BAD_INPUT = 2

app = typer.Typer(
    help="Yield forecasts for every 10 m pixel, field and farm.",
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Loading Rich would take longer than all the rest of --help.
)
for module in pkgutil.iter_modules(commands.__path__):
    command = getattr(importlib.import_module(f"{commands.__name__}.{module.name}"), module.name)
    app.command(short_help=command.__doc__.partition("\n")[0])(command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"yieldcast {version('yieldcast')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Loading the libraries makes many objects and no garbage. At the usual threshold of 700, a
    # fifth of a short run goes to looking for some, while it loads and again as it exits.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="yieldcast")
    except (YieldcastError, OSError) as error:
        print(f"yieldcast: {describe(error)}", file=sys.stderr)
        sys.exit(BAD_INPUT)
