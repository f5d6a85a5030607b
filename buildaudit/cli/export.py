"""`buildaudit export`: a profile in the format of another tool."""

import sys

import click

from buildaudit.cli.console import emit_bytes
from buildaudit.errors import InputError, UsageError


@click.command("export", short_help="Write a profile for Perfetto or pprof.")
@click.argument("path", type=click.Path(readable=False))
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["perfetto", "pprof"]),
    required=True,
    help="The timeline for Perfetto, or GPU time by kernel, line and stall reason for pprof.",
)
@click.option(
    "-o", "--output", type=click.Path(readable=False), metavar="FILE", help="Write to this file."
)
def command(path: str, output_format: str, output: str | None) -> int:
    """Write the profile at PATH for Perfetto, or for pprof, Parca and Pyroscope.

    PATH is a `buildaudit profile` directory, or anything else that `diagnose` reads.
    """
    from itertools import chain, islice

    from buildaudit.profiles.read import read_profiles
    from buildaudit.profiles.recording import is_recording, read_recording
    from buildaudit.report import export_perfetto, export_pprof

    if not output and sys.stdout.isatty():
        raise UsageError("name a file with -o, or redirect the output")
    # A recording's counters are of another run, and would count its samples twice.
    profiles = [read_recording(path)] if is_recording(path) else list(read_profiles(path))
    if output_format == "pprof":
        emit_bytes(export_pprof.pprof_profile(profiles), output)
        return 0
    timelines = []
    for profile in profiles:
        events = iter(profile.events)
        if first := list(islice(events, 1)):
            timelines.append(profile._replace(events=chain(first, events)))
    if not timelines:
        raise InputError(path, "holds no timeline; `--format pprof` exports its kernels' samples")
    emit_bytes(export_perfetto.trace_events(timelines), output)
    return 0
