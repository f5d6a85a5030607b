"""Nsight Compute's CSV: the raw page, with a row for each launch, and the details page, with a row
for each metric."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from buildaudit.errors import InputError
from buildaudit.model.profile import Dimensions, Gpu, LaunchShape
from buildaudit.profiles import metrics
from buildaudit.profiles.names import kernel_name
from buildaudit.profiles.numbers import is_time_unit, parse_number, unit_scale, uses_decimal_comma

# The program's own output and ncu's messages may come before the header.
HEADER = re.compile(r'^"?ID"?([,;\t]).*Kernel Name', re.MULTILINE)

_LABELS = {metric.label: metric.names[0] for metric in metrics.METRICS.values() if metric.label}
# On the details page, these counters are only in the text of a rule.
_EXCESS = re.compile(r"total of ([\d,.]+) excessive (sectors|wavefronts) .*? total ([\d,.]+)")
_EXCESS_METRICS = {
    "sectors": ("sectors", "ideal_sectors"),
    "wavefronts": ("shared_wavefronts", "ideal_shared_wavefronts"),
}
_DIMENSION = re.compile(r"\d{1,10}")


class MeasuredLaunch(NamedTuple):
    name: str
    shape: LaunchShape | None
    gpu: Gpu
    counters: Mapping[str, float]
    process_name: str


class _Cells(NamedTuple):
    """One launch, as text."""

    columns: Mapping[str, str]  # "Kernel Name" and the others that describe it
    values: dict[str, tuple[str, str]]  # metric -> its unit and value


def read_launches(path: str, text: str) -> list[MeasuredLaunch]:
    header = HEADER.search(text)
    if not header:
        raise InputError(path, "holds no kernels: Nsight Compute profiled none, or it is truncated")
    first_line = text.count("\n", 0, header.start()) + 1
    rows = _rows(path, text[header.start() :], header[1], first_line)
    names = [cell.strip() for cell in next(rows)[1]]
    read_page = _details_page if "Metric Name" in names else _raw_page
    launches = list(read_page(path, names, rows))
    comma = uses_decimal_comma(cell for each in launches for _, cell in each.values.values())
    measured = [_measured(launch, comma) for launch in launches]
    if not measured:
        raise InputError(path, "holds no kernels: it ends after its header")
    if not any(launch.counters for launch in measured):
        raise InputError(path, "its kernels have no known metric: truncated, or none was collected")
    return measured


_Rows = Iterator[tuple[int, list[str]]]


def _rows(path: str, text: str, delimiter: str, first_line: int) -> _Rows:
    lines = ("" if line.startswith("==") else line for line in text.split("\n"))
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))  # a metric can list its instances
    try:
        for row in reader:
            if any(row):
                yield first_line + reader.line_num - 1, row
    except csv.Error as error:
        line = first_line + reader.line_num - 1
        raise InputError(path, f"truncated or damaged CSV: {error}", line) from None


def _is_launch(row: Sequence[str]) -> bool:
    """False for a repeated header, and for what the program printed."""
    return row[0].strip().removesuffix(".0").isdecimal()  # pandas saves an id as "0.0"


def _require_cells(path: str, line: int, row: Sequence[str], count: int) -> None:
    if len(row) < count:
        raise InputError(path, f"truncated: this row has {len(row)} of {count} columns", line)


def _raw_page(path: str, names: Sequence[str], rows: _Rows) -> Iterator[_Cells]:
    line, units = next(rows, (0, []))
    time_unit = dict(zip(names, units, strict=False)).get(_long_name("duration"), "ns")
    if units and (_is_launch(units) or not is_time_unit(time_unit)):
        raise InputError(path, "the row below the header does not hold the metrics' units", line)
    wanted = [index for index, name in enumerate(names) if metrics.is_wanted(name)]
    described = [index for index, name in enumerate(names) if "__" not in name or "display" in name]
    count = max(index for index, name in enumerate(names) if name) + 1
    units += [""] * count
    for line, row in rows:
        if row[: len(described)] == names[: len(described)] and row[:count] != names[:count]:
            raise InputError(path, "a second table starts here; give each file on its own", line)
        if _is_launch(row):
            _require_cells(path, line, row, count)
            columns = {names[index]: row[index] for index in described if index < count}
            yield _Cells(columns, {names[index]: (units[index], row[index]) for index in wanted})


def _details_page(path: str, names: Sequence[str], rows: _Rows) -> Iterator[_Cells]:
    if "Metric Unit" not in names or "Metric Value" not in names:
        raise InputError(path, "the column `Metric Unit` or `Metric Value` is missing")
    launches: dict[tuple[str, str], _Cells] = {}
    for line, row in rows:
        if not _is_launch(row):
            continue
        _require_cells(path, line, row, names.index("Metric Value") + 1)
        cells = dict(itertools.zip_longest(names, row, fillvalue=""))
        key = (cells["ID"], cells.get("Kernel Name", ""))
        values = launches.setdefault(key, _Cells(cells, {})).values
        label, unit = cells["Metric Name"], cells["Metric Unit"]
        is_rate = label == "Memory Throughput" and unit != "%"  # two metrics have this label
        name = _long_name("dram_rate") if is_rate else _LABELS.get(label, label)
        if metrics.is_wanted(name):
            values[name] = (unit, cells["Metric Value"])
        elif excess := _EXCESS.search(cells.get("Rule Description", "")):
            extra, total = (int(re.sub(r"\D", "", "0" + excess[group])[:30]) for group in (1, 3))
            actual, ideal = map(_long_name, _EXCESS_METRICS[excess[2]])
            values |= {actual: ("", str(total)), ideal: ("", str(total - extra))}
        elif label == "Branch Efficiency" and "Rule Description" in names:
            # The section and its rules ran, so their silence means no excess.
            for name in map(_long_name, itertools.chain(*_EXCESS_METRICS.values())):
                values.setdefault(name, ("", "0"))
    yield from launches.values()


def _long_name(short_name: str) -> str:
    return metrics.METRICS[short_name].names[0]


def _measured(cells: _Cells, decimal_comma: bool) -> MeasuredLaunch:
    values = {}
    for name, (unit, cell) in cells.values.items():
        number = parse_number(cell, decimal_comma)
        if number is not None:
            values[name] = number * unit_scale(unit)
    counters = metrics.by_short_name(values)
    columns = cells.columns
    capability = "".join(_DIMENSION.findall(columns.get("CC", "")))
    gpu = Gpu(
        name=columns.get("device__attribute_display_name", "").strip(),
        arch=f"sm_{capability}" if capability else "",
        multiprocessors=round(counters.get("multiprocessors", 0)) or None,
    )
    name = kernel_name(columns.get("Kernel Name", "").strip())
    return MeasuredLaunch(
        name, _shape(columns, counters), gpu, counters, columns.get("Process Name", "")
    )


def _shape(columns: Mapping[str, str], counters: Mapping[str, float]) -> LaunchShape | None:
    grid = _dimensions(_DIMENSION.findall(columns.get("Grid Size", "")), counters.get("blocks"))
    block = _dimensions(
        _DIMENSION.findall(columns.get("Block Size", "")), counters.get("block_size")
    )
    if not grid or not block:
        return None
    if "registers" not in counters:
        return LaunchShape(grid, block)
    shared = counters.get("static_shared", 0) + counters.get("dynamic_shared", 0)
    return LaunchShape(grid, block, round(counters["registers"]), round(shared))


def _dimensions(digits: Iterable[str], total: float | None) -> Dimensions | None:
    sizes = [int(each) for each in digits]
    if len(sizes) == 3:
        return sizes[0], sizes[1], sizes[2]
    return (round(total), 1, 1) if total else None
