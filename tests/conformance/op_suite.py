"""A pytest plugin that runs coremltools' own op tests against aneb.

Off macOS those tests pass without checking anything. This makes them believe that they are on a
Mac, and answers `MLModel.predict` with aneb, so that Apple's own comparisons run:

    pytest -p op_suite --pyargs coremltools.converters.mil.mil.ops.tests

It keeps a seeded sample of each test's cases, and ends with how many passed, were refused by name
or were wrong. The run fails if any was wrong, or if too few passed.
"""

from __future__ import annotations

import gc
import os
import random
import re
import subprocess
import tempfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# coremltools reads these when its tests are first imported.
os.environ["PYMIL_TEST_TARGETS"] = "mlprogram"
os.environ["INCLUDE_MIL_FP32_UNIT_TESTS"] = "1"
os.environ["TQDM_DISABLE"] = "1"

import aneb
import coremltools as ct
import engines
import numpy as np
import pytest
import torch
from coremltools.converters.mil import testing_utils
from coremltools.converters.mil.mil.ops.tests import testing_utils as op_testing_utils
from models_support import DAEMON

LEAST_PASSING = 0.98
# For float32 cases that hold float16 tensors. Apple's float32 tolerance is finer than those can be,
# and its float16 one (0.5, and 5%) would hide faults.
MIXED_TOLERANCE = 0.01
SKIPPED = "skipped by coremltools"
MACOS_VERSION = (15, 2)
REFUSAL = re.compile(
    r"the cpu engine (has no op `\w+`|cannot run this `\w+`|grows lists only at constant indices)"
    r"|\w+\(\.\.\.\): a tensor's rank is not known"
)
# For iOS 15, coremltools turns a float16 input into float32 and at times forgets to cast it back.
ILL_TYPED = re.compile(r"\w+: `\w+` is declared as tensor<fp16(.*), but its type is tensor<fp32\1")

# Apple runs these in float16 only, and their float32 forms contradict the ops' definitions.
WRONG_IN_FLOAT32 = {
    "iOS14::TestNormalizationLocalResponseNorm::test_builder_to_backend_smoke": (
        "it takes axis 0 for the channels, where the op and its other test take axis 1"
    ),
    "iOS17::TestNormalizationLocalResponseNorm::test_builder_to_backend_smoke": (
        "it is the test above, inherited"
    ),
    "iOS15::TestResample::test_builder_to_backend_smoke": "it counts the casts to float16",
    "iOS16::TestCropResize::test_builder_to_backend_ios16": "it expects 7.899 for 7.9",
    "iOS17::TestCropResize::test_builder_to_backend_ios17": "it expects 7.899 for 7.9",
}


@dataclass
class Case:
    """What one test case asked of aneb."""

    predictions: int = 0
    is_mixed: bool = False
    ops: set[str] = field(default_factory=set)
    error: aneb.Error | None = None
    is_ios15: bool = False
    on_ane: dict[str, bool] = field(default_factory=dict)  # By engine: wholly so, or not.


@dataclass
class Tally:
    # Test cases by precision, then verdict.
    verdicts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    refusals: Counter[str] = field(default_factory=Counter)
    wrong: list[str] = field(default_factory=list)
    ops: set[str] = field(default_factory=set)  # In the programs of cases that passed.
    left_out: Counter[str] = field(default_factory=Counter)
    on_ane: Counter[str] = field(default_factory=Counter)  # By engine and precision.
    opinions: Counter[str | None] = field(default_factory=Counter)

    def total(self) -> Counter[str]:
        return sum(self.verdicts.values(), Counter())

    def is_good(self) -> bool:
        total = self.total()
        return not self.wrong and total["passed"] >= max(1, LEAST_PASSING * sum(total.values()))


TALLY = Tally()
CASE = pytest.StashKey[Case]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--sample", type=int, default=4, help="cases of each test in each precision")
    parser.addoption("--seed", default="aneb", help="picks the cases and their random values")
    parser.addoption("--standin", action="store_true", help="use device auto on each target")
    parser.addoption(
        "--swap-op",
        metavar="OLD=NEW",
        help="run NEW wherever a program says OLD, to show that the tests notice a broken op",
    )


def pytest_configure() -> None:
    testing_utils._IS_MACOS = True
    ct.utils._macos_version = lambda: MACOS_VERSION


def parameter(item: pytest.Item, name: str) -> Any:
    return getattr(getattr(item, "callspec", None), "params", {}).get(name)


def precision_of(item: pytest.Item) -> str:
    return str(getattr(parameter(item, "backend"), "precision", "fp32"))


def name_of(item: pytest.Item) -> str:
    return item.path.parent.name + item.nodeid.rpartition(".py")[2].partition("[")[0]


def sample(cases: list[pytest.Item], count: int, seed: str) -> list[pytest.Item]:
    """Also keeps a case of every `mode`, which is how some tests choose their op."""
    shuffled = random.Random(seed).sample(cases, len(cases))
    by_mode = {str(parameter(case, "mode")): case for case in reversed(shuffled)}
    return list(dict.fromkeys([*shuffled[:count], *by_mode.values()]))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    groups = defaultdict(list)
    for item in items:
        if precision_of(item) != "fp32" or name_of(item) not in WRONG_IN_FLOAT32:
            groups[item.path.name, name_of(item), precision_of(item)].append(item)
    items.clear()
    for name, cases in groups.items():
        items += sample(cases, config.getoption("sample"), f"{config.getoption('seed')} {name}")
    # Each conversion collects garbage, and would otherwise spend most of its time on these.
    gc.freeze()


def operations(block: Any) -> Iterator[Any]:
    for operation in block.operations:
        yield operation
        for inner in operation.blocks:
            yield from operations(inner)


def program_operations(model: Any) -> Iterator[Any]:
    for function in model._spec.mlProgram.functions.values():
        yield from operations(function.block_specializations[function.opset])


def holds_halves(model: Any) -> bool:
    return any(
        output.type.tensorType.dataType == ct.proto.MIL_pb2.FLOAT16
        for operation in program_operations(model)
        for output in operation.outputs
    ) or any(
        port.type.multiArrayType.dataType == port.type.multiArrayType.FLOAT16
        for port in model._spec.description.input
    )


def fit_input(value: Any, port: aneb.Port) -> Any:
    """The tests send everything as float32, and Core ML converts it whatever is lost."""
    array = np.asarray(value).astype(port.dtype)
    return array.reshape(port.shape) if array.size == 1 == np.prod(port.shape) else array


class CoreML:
    """Stands where Core ML would, for one test case."""

    def __init__(self, all_engines: list[engines.Engine], seed: int, swap: str | None) -> None:
        self.engines = all_engines
        # For the few tests that call `predict` themselves, and so can be judged only once.
        self.engine = all_engines[seed % len(all_engines)]
        self.old_op, _, self.new_op = (swap or "").partition("=")
        self.case = Case()

    def load(self, model: Any, inputs: dict[str, Any]) -> aneb.Model:
        if model._spec.WhichOneof("Type") != "mlProgram":
            pytest.skip("it needs a legacy network")
        for operation in program_operations(model):
            self.case.ops.add(operation.type)
            if operation.type == self.old_op:
                operation.type = self.new_op
        flexible = [
            port.name
            for port in model._spec.description.input
            if port.type.multiArrayType.WhichOneof("ShapeFlexibility")
        ]
        with tempfile.TemporaryDirectory() as folder:
            package = f"{folder}/model.mlpackage"
            ct.utils.save_spec(model._spec, package, weights_dir=model.weights_dir)
            shapes = {name: np.shape(inputs[name]) for name in flexible}
            return self.engine.client.load(package, self.engine.device, shapes=shapes)

    def compare(self, mlmodel: Any, **options: Any) -> Any:
        if options["dtype"] == "fp32" and holds_halves(mlmodel):
            self.case.is_mixed = True
            options.update({name: max(options[name], MIXED_TOLERANCE) for name in ("atol", "rtol")})
        for engine in self.engines:
            self.engine = engine
            result = testing_utils.compare_backend(mlmodel, **options)
        return result

    def predict(self, model: Any, inputs: dict[str, Any], state: Any = None) -> dict[str, Any]:
        self.case.predictions += 1
        self.case.is_ios15 = model._spec.specificationVersion == ct.target.iOS15
        try:
            with self.load(model, inputs) as loaded:
                self.case.on_ane[self.engine.name] = all(
                    part["device"] == "ane" for part in loaded.parts
                )
                fitted = {
                    name: fit_input(inputs[name], port) for name, port in loaded.inputs.items()
                }
                if state is not None and self.engine.name not in state:
                    state[self.engine.name] = loaded.make_state()
                outputs = dict(loaded.run(fitted, state[self.engine.name] if state else None))
                opinion = self.engine.second_opinion(loaded, 0.5)
                TALLY.opinions[opinion] += 1
                assert opinion != "wrong", f"{self.engine.name}: the second opinion objects"
                return outputs
        except aneb.Error as error:
            self.case.error = error
            # The tests of `validate_indices` look for Core ML's words.
            raise RuntimeError("Unable to compute the prediction using ML Program") from error


@pytest.fixture(scope="session")
def aneb_engines(pytestconfig: pytest.Config) -> Iterator[list[engines.Engine]]:
    with engines.started(pytestconfig.getoption("standin")) as all_engines:
        yield all_engines


@pytest.fixture(autouse=True)
def core_ml(
    request: pytest.FixtureRequest,
    aneb_engines: list[engines.Engine],
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    seed = zlib.crc32(f"{request.config.getoption('seed')} {request.node.name}".encode())
    np.random.seed(seed)
    torch.manual_seed(seed)
    stand_in = CoreML(aneb_engines, seed, request.config.getoption("swap_op"))
    request.node.stash[CASE] = stand_in.case

    def predict(model: Any, data: dict[str, Any], state: Any = None) -> dict[str, Any]:
        return stand_in.predict(model, data, state)

    monkeypatch.setattr(ct.models.MLModel, "predict", predict)
    monkeypatch.setattr(op_testing_utils, "compare_backend", stand_in.compare)
    # A state is a dict, which the first prediction on each engine adds to.
    monkeypatch.setattr(ct.models.MLModel, "make_state", lambda model: {})


def judge(item: pytest.Item, case: Case, failure: BaseException | None) -> str:
    message = str(case.error)
    refusal = REFUSAL.search(message) or (ILL_TYPED.search(message) if case.is_ios15 else None)
    if refusal:
        TALLY.refusals[refusal.group()] += 1
        return "refused"
    if failure:
        TALLY.wrong.append(item.nodeid)
        return "wrong"
    TALLY.ops |= case.ops
    return "passed"


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Only a wrong answer stays a failure. A case that never ran a model says nothing of aneb."""
    report = yield
    if call.when != "call":
        if report.skipped:
            TALLY.left_out[SKIPPED] += 1
        return report
    case = item.stash[CASE]
    failure = call.excinfo.value if call.excinfo else None
    if report.skipped and not case.error:
        is_known_fault = case.predictions and hasattr(report, "wasxfail")
        reason = f"failed as in Core ML: {name_of(item)}" if is_known_fault else SKIPPED
        TALLY.left_out[reason] += 1
    elif not case.predictions:
        reason = f"failed before running a model: {name_of(item)}" if failure else "ran no model"
        TALLY.left_out[reason] += 1
        report.outcome = "passed"
    else:
        verdict = judge(item, case, failure)
        precision = "mixed" if case.is_mixed else precision_of(item)
        TALLY.verdicts[precision][verdict] += 1
        TALLY.on_ane.update(
            f"{name}, {precision}"
            for name, is_there in case.on_ane.items()
            if is_there and verdict == "passed"
        )
        report.outcome = "failed" if verdict == "wrong" else "passed"
    return report


def pytest_sessionfinish(session: pytest.Session) -> None:
    if session.exitstatus == pytest.ExitCode.OK and not TALLY.is_good():
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def engine_ops() -> set[str]:
    lister = Path(DAEMON).parents[1] / "tests" / "bin" / "list_ops"
    page = subprocess.run([lister], check=True, capture_output=True, text=True).stdout
    return set(re.findall(r"^\| `(\w+)`", page, re.MULTILINE))


def pytest_terminal_summary(terminalreporter: Any) -> None:
    write = terminalreporter.write_line
    terminalreporter.section("aneb")
    for precision, counts in [*sorted(TALLY.verdicts.items()), ("all", TALLY.total())]:
        share = counts["passed"] / max(1, sum(counts.values()))
        write(
            f"{precision}: {counts['passed']} passed ({share:.1%}),"
            f" {counts['refused']} refused by name, {counts['wrong']} wrong"
        )
    for where, count in sorted(TALLY.on_ane.items()):
        write(f"{where}: {count} passed wholly on the ANE")
    write(f"second opinions: {dict(TALLY.opinions)}")
    for reason, count in TALLY.left_out.most_common():
        write(f"not counted: {count} {reason}")
    for refusal, count in sorted(TALLY.refusals.items()):
        write(f"{count:4} x {refusal}")
    known = engine_ops()
    write(f"{len(known & TALLY.ops)} of the engine's {len(known)} ops ran in a case that passed")
    write("the others: " + " ".join(sorted(known - TALLY.ops)))
