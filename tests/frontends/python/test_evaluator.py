"""The evaluator, held to Python itself wherever the result can be known."""

import runpy

import pytest

from buildaudit.errors import InputError
from tests.frontends.python.scripts import BUILD, audit, lines_of, nvcc_flags, read
from tests.support import write_tree

KNOWN = [
    "flags = ['-a'] + ['-b'] * 2\nflags += ('-c',)\nflags.insert(1, '-d')\nflags.remove('-a')",
    "a = b = ['-a']\na += ['-b']\nc = a[:]\nc.append('-c')\nflags = b + c[-1:]",
    "flags = [f'-D{k}={v}' for k, v in {'A': 1, 'B': 'x'}.items() if k != 'C']",
    "flags = ['-O%d' % 3, '-D%(a)s' % {'a': 'X'}, '-{}{n}'.format('D', n=2), '-{1}'.format(1, 2)]",
    "flags = ' -a  -b,-c '.strip().replace(',', ' ').split() + ['='.join(['-D', 'x'.upper()])]",
    "def f(a, *rest, b='-b', **more):\n  return [a, *rest, b, *more.values()]\n"
    "flags = f('-a', *['-r'], **{'z': '-z'})",
    "flags = []\ndef add(x):\n  global flags\n  flags = flags + [x]\nadd('-a')\nadd('-b')",
    "def outer():\n  n = '-a'\n  def inner():\n    nonlocal n\n    n += 'b'\n  inner()\n"
    "  return n\n"
    "flags = [outer()]",
    "flags = []\nfor i, a in enumerate('xyzw'):\n  if i == 1: continue\n  if a == 'w': break\n"
    "  flags.append('-' + a)\nelse:\n  flags.append('-never')",
    "flags, n = [], 0\nwhile n < 3:\n  n += 1\n  flags.append(f'-D{n}')",
    "try:\n  x = {}['k']\nexcept KeyError:\n  x = '-a'\nelse:\n  x = '-b'\nfinally:\n  y = '-f'\n"
    "flags = [x, y]",
    "class A:\n  base = ['-a']\n  def get(self): return self.base + [self.own]\n"
    "  @property\n  def own(self): return '-p'\n  @staticmethod\n  def s(): return '-s1'\n"
    "class B(A):\n  def __init__(self, x): self.x = x\n"
    "  def get(self): return super().get() + [self.x, self.s()]\nflags = B('-x').get()",
    "from dataclasses import dataclass, field\n@dataclass\nclass C:\n  a: str\n"
    "  b: list = field(default_factory=lambda: ['-b'])\nflags = [C('-a').a] + C(a='').b",
    "def g():\n  yield '-a'\n  yield from ['-b']\nflags = list(g())",
    "first, *others = ['-a', '-b', '-c']\nflags = others + [first, None or '-d', '-x' and '-e']",
    "flags = list(filter(None, map(lambda x: x and '-' + x, ['a', '', 'b'])))",
    "d = dict(a=['-a'])\nd.setdefault('b', []).append('-b')\nd.update(c=['-c'])\ndel d['a']\n"
    "flags = sum(d.values(), [])",
    "match 'b':\n  case 'a': flags = ['-a']\n  case 'x' | 'b': flags = ['-b']\n"
    "  case _: flags = []",
    "import collections as c\nd = c.defaultdict(list)\nd['k'].append('-a')\n"
    "flags = d['k'] + [c.namedtuple('N', 'x y')('-x', y='-y').y] * (type(d['k']) == list)",
    "import model\nflags = list(dict.fromkeys(['-a', model.spawn, '-a']))",
    "import shlex\nflags = shlex.split('-a \"-DX=y z\"')",
    "import itertools\nflags = [f'-{a}{b}' for a, b in itertools.product('ab', (1, 2))]",
    "from pathlib import Path\np = Path('a') / 'b.cu'\n"
    "flags = [f'-I{p.parent}', '-D' + p.stem + p.suffix, f'-I{p.with_suffix(\".o\")}']",
    "import os, glob\nflags = ['-I' + os.path.basename(p) for p in sorted(glob.glob('src/*.cu'))]\n"
    "flags += ['-I' + p for p in sorted(glob.glob('**/*.cu', recursive=True))]\n"
    "flags += ['-a'] if os.path.isdir('src') and not os.path.exists('src/none') else []",
    "import os\nflags = sorted(f'-I{d}/{n}' for d, _, names in os.walk('src') for n in names)",
    "from helper import FLAGS, more\nimport pkg.inner as inner\nflags = FLAGS + more() + inner.X",
    "from helper import *\nflags = more()",
    "import importlib.util as u\ns = u.spec_from_file_location('m', 'pkg/inner.py')\n"
    "m = u.module_from_spec(s)\ns.loader.exec_module(m)\nflags = m.X",
    "import lazy\nflags = [lazy.anything]",
]
FILES = {
    "src/a.cu": "",
    "src/deep/b.cu": "",
    "helper.py": "FLAGS = ['-h']\ndef more():\n  return ['-m'] + FLAGS",
    "model.py": "spawn = '-m'",
    "lazy.py": "def __getattr__(name):\n  return '-' + name",
    "pkg/__init__.py": "",
    "pkg/inner.py": "X = ['-x']",
}


@pytest.mark.parametrize("script", KNOWN)
def test_the_flags_are_those_that_python_computes(tmp_path, monkeypatch, script):
    monkeypatch.chdir(write_tree(tmp_path, FILES | {"real.py": script}))
    monkeypatch.syspath_prepend(tmp_path)
    assert nvcc_flags(tmp_path, script) == runpy.run_path("real.py")["flags"]


@pytest.mark.parametrize(
    ("script", "flags"),
    [
        ("flags = ['-a']\nif probe.x():\n  flags.append('-G')", ["-a", "-G?"]),
        ("flags = ['-a', '-G'] if probe.x() else ['-b', '-G']", ["-a?", "-G", "-b?"]),
        ("flags = ['-O0' if probe.x() else '-O3']", ["-O0?", "-O3?"]),
        ("text = '-a'\nif probe.x():\n  text += ' -G'\nflags = text.split()", ["-a", "-G?"]),
        ("flags = ['-G']\nif probe.x():\n  flags.remove('-G')", ["-G?"]),
        (
            "flags = []\ndef f():\n  if probe.x():\n    return\n  flags.append('-G')\nf()",
            ["-G?"],
        ),
        (
            "def f():\n  for p in 'ab':\n    if probe.x(p):\n      return ['-a']\n  return ['-G']\n"
            "flags = f()",
            ["-a?", "-G?"],
        ),
        ("if probe.x():\n  raise RuntimeError\nelse:\n  flags = ['-G']", ["-G"]),
        ("if not os.path.exists('absent'):\n  sys.exit(1)\nflags = ['-G']", ["-G"]),
        ("x = probe.x()\nflags = []\nif x:\n  if not x:\n    flags = ['-G']", []),
        ("d = {}\nif probe.x():\n  d['k'] = ['-G']\nflags = d.get('k', ['-a'])", ["-G?", "-a?"]),
    ],
)
def test_both_sides_of_an_undecided_condition_are_followed(tmp_path, script, flags):
    assert nvcc_flags(tmp_path, script) == flags


@pytest.mark.parametrize(
    ("test", "holds"),
    [
        ("sys.platform.startswith('linux') and os.name != 'nt'", True),
        ("torch.cuda.is_available() and CUDA_HOME is not None", True),
        ("torch.version.hip or getattr(torch.version, 'hip', None)", False),
        ("torch.__version__ >= '2.6.0' and sys.version_info >= (3, 9)", True),
        ("hasattr(torch, 'npu') or os.path.exists('/opt/rocm')", False),
        ("'release 13' in subprocess.check_output([CUDA_HOME + '/bin/nvcc', '-V']).decode()", True),
        ("os.getenv('HOME') or 'PATH' in os.environ", False),
    ],
)
def test_the_assumed_machine_is_linux_with_cuda(tmp_path, test, holds):
    assert nvcc_flags(tmp_path, f"flags = ['-G'] if {test} else []") == ["-G"] * holds


def test_another_accelerators_package_is_not_installed(tmp_path):
    script = "try:\n  import torch_npu\n  flags = ['-a']\nexcept ImportError:\n  flags = ['-b']"
    assert nvcc_flags(tmp_path, script) == ["-b"]


def test_a_flag_keeps_its_line_and_condition(tmp_path):
    files = {"helper.py": "def flags():\n  if True:\n    return '''-O3\n-G\n'''.split()"}
    report = audit(tmp_path, "import helper\nflags = helper.flags()" + BUILD, files)
    [finding] = [finding for finding in report.findings if finding.rule == "device-debug"]
    assert (finding.path[-9:], finding.line, finding.condition) == ("helper.py", 4, "if True")


@pytest.mark.parametrize(
    ("flags", "is_judged"),
    [
        ("probe.extra_flags()", False),
        ("subprocess.check_output(['./flags.sh']).split()", False),
        ("['-lineinfo'] if probe.x() else []", False),
        ("[f'-I{probe.anything()}', '-gencode', probe.anything()]", True),
        ("subprocess.check_output(['pkg-config', '--cflags', 'x']).split()", True),
        ("['-DX'] if probe.x() else []", True),
    ],
)
def test_an_unknown_holds_back_only_what_it_could_supply(tmp_path, flags, is_judged):
    report = audit(tmp_path, f"flags = {flags}" + BUILD)
    assert bool(lines_of(report, "no-lineinfo")) == is_judged
    assert any("no-lineinfo" in remark.reason for remark in report.unknown) != is_judged


def test_a_large_tree_of_headers_does_not_exhaust_the_budget(tmp_path):
    files = {f"include/{i}/{j}.h": "" for i in range(30) for j in range(100)}
    loop = (
        "for d, _, names in os.walk('include'):\n  for n in names:\n    for i in range(50): x = i"
    )
    assert nvcc_flags(tmp_path, loop + "\nflags = ['-a']", files) == ["-a"]


@pytest.mark.parametrize(
    "module",
    [
        "r = range(9999)\nfor i in r:\n  for j in r: pass",
        "print 'two'",
        "from package import VERSION",
    ],
)
def test_a_module_that_cannot_be_evaluated_is_only_unknown(tmp_path, module):
    script = "import package\nflags = ['-a', f'-DV={package.VERSION}']"
    assert nvcc_flags(tmp_path, script, {"package.py": module}) == ["-a", "-DV={unknown}"]


def test_a_command_in_a_directory_that_is_not_known_is_still_read(tmp_path):
    script = "os.chdir(probe.directory())\nos.system('nvcc -G -c k.cu')"
    assert lines_of(audit(tmp_path, script), "device-debug")


def test_alternatives_do_not_multiply_as_conditions_follow_each_other(tmp_path):
    script = "flags = ['-a' if probe.x() else '-b']\n"
    script += "if probe.y():\n  if probe.z():\n    flags = flags[:0]\n" * 40
    assert nvcc_flags(tmp_path, script) == ["-a?", "-b?"]


def test_nothing_is_run(tmp_path):
    script = (
        "open('ran', 'w')\nos.system('touch ran')\nexec('open(\"ran\", \"w\")')\nflags = ['-a']"
    )
    assert nvcc_flags(tmp_path, script) == ["-a"]
    assert not list(tmp_path.glob("ran"))


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("\nprint 'two'", r"setup.py:5: not valid Python"),
        ("(" * 500, "not valid Python"),
        ("x = " + "-" * 100_000 + "1", "too deeply nested"),
        ("x = ['a']\nfor i in range(99):\n  x = x + x", "setup.py:6: a list exceeds the limit"),
        ("x = ()\nfor i in range(99):\n  x = (x, x)\n{x: 1}", "setup.py:7: a list exceeds the"),
        ("x = []\nx.append(x)\nExtension('a', x)", "a list exceeds the limit"),
        ("x = 'a'\nfor i in range(99):\n  x += x", "setup.py:6: a value exceeds the limit"),
        ("r = range(9999)\nfor i in r:\n  for j in r:\n    pass", "exceeds the limit of 400,000"),
    ],
    ids=len,
)
def test_a_script_that_cannot_be_read_is_refused_with_its_line(tmp_path, script, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, script)
