"""Export one example as a standalone CUDA program. Give it what follows `pytest` in a Reproduce line."""

import shlex
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from cuda_harness.cli.selection import add_pytest_flags, project_settings, specs_under, tests_of
from cuda_harness.errors import CaseError
from cuda_harness.example.data import Data
from cuda_harness.example.request import DataKind, Reply, Request, Scenario, Study, special_kinds
from cuda_harness.repro import export
from cuda_harness.runner import Settings
from cuda_harness.runner.aiming import aims_at
from cuda_harness.runner.data_search import MOST_BYTES
from cuda_harness.runner.environment import open_backend
from cuda_harness.runner.recovery import RestartingWorker
from cuda_harness.runner.studies import MOST_STEPS
from cuda_harness.spec import Case, Scope
from cuda_harness.spec.case import Policy, Variant
from cuda_harness.spec.source import EXPORT_SUFFIX
from cuda_harness.worker.channel import Test


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("test", metavar="TEST", help="a test's id; or a spec or folder with only one test")
    parser.add_argument("--output", type=Path, metavar="FILE", help=f"default: CASE{EXPORT_SUFFIX}")
    add_pytest_flags(
        parser,
        ("--cuda-at", "n=257,m=3"),
        ("--cuda-seed", "N"),
        ("--cuda-backend", "auto|gpu|cpu"),
        ("--cuda-timeout", "SECONDS"),
        ("--cuda-memory", "SIZE"),
    )
    # A Reproduce line may have these. They do not change the example.
    parser.add_argument("--runxfail", "--cuda-sanitize", action="store_true", help=SUPPRESS)


def run(arguments: Namespace) -> int:
    path, _, name = arguments.test.partition("::")
    specs = list(specs_under(Path(path)))
    if len(specs) != 1:
        raise CaseError(f"{path} holds {len(specs)} specs: name one")
    settings = project_settings(arguments, specs[0])
    case, tests = tests_of(specs[0], name, settings)
    if case.source.is_a_script:
        raise CaseError(f"{case.source.path.name} is Python, and only C++ can be exported as a program")
    if len(tests) > 1:
        ids = "\n".join(f"  {shlex.quote(f'{specs[0]}::{test}')}" for test in tests)
        raise CaseError(f"{path} has {len(tests)} tests. Name one:\n\n{ids}")
    ((name, variant),) = tests.items()
    scope = _scope(case, variant, settings)
    reply = _examine(scope, variant, settings)
    if not reply.verdict.is_failure:
        outcome = f"was not run ({reply.skipped})" if reply.skipped else "passes"
        print(f"warning: this example {outcome} here, so the program may show no fault", file=sys.stderr)
    at = ",".join(f"{size}={value}" for size, value in scope.sizes.items())
    title = f"{name}{f' at {at}' if at else ''}, seed {settings.seed}"
    output = arguments.output or Path(case.name + EXPORT_SUFFIX)
    print(export(Data(scope, reply.kind, aim=reply.aim), reply, title, output))
    return 0


def _scope(case: Case, variant: Variant, settings: Settings) -> Scope:
    given = settings.at or {}
    if set(given) != set(case.size_names):
        wanted = ",".join(f"{name}=N" for name in case.size_names)
        raise CaseError(f"give this case's sizes: --cuda-at {wanted}" if wanted else "this case has no sizes")
    scope = Scope(case, variant, {name: given[name] for name in case.size_names}, settings.seed)
    if case.require and not scope.holds(case.require):
        raise scope.error(case.require.span, "the sizes of --cuda-at do not meet this condition")
    return scope


def _examine(scope: Scope, variant: Variant, settings: Settings) -> Reply:
    """Runs the example, to learn which kind of data fails and how."""
    environment, worker = open_backend(settings)
    with closing(worker):
        if (nbytes := Data(scope, DataKind.MIXED).nbytes) > environment.memory:
            raise CaseError(f"the sizes of --cuda-at need {nbytes:,} bytes of buffers: raise --cuda-memory")
        test = Test(scope.case, variant, settings.seed)
        return _worst_reply(RestartingWorker(worker, test), scope)


def _worst_reply(worker: RestartingWorker, scope: Scope) -> Reply:
    """What fails the test, else a known failure, else a caution."""
    request = Request(dict(scope.sizes), exhaustive=True)
    basic, data = worker.examine(request), Data(scope, DataKind.MIXED)
    if (basic.verdict.is_failure and not basic.is_excused) or data.nbytes > MOST_BYTES:
        return basic
    kinds, study = (
        data.suitable(special_kinds(scope.case)),
        Request(request.sizes, study=Study.DECISIONS, allowance=MOST_STEPS),
    )
    aimed = aims_at(data, lambda scenario: worker.study(study.on(scenario)).decisions)
    drawn = (Scenario(kind) for kind in kinds if kind is not DataKind.COMPARED)
    special = (worker.examine_special(request, each) for each in (*drawn, *aimed) if each.kind in kinds)
    failures = [reply for reply in (basic, *special) if reply.verdict.is_failure]
    is_caution = {kind for kind, policy in scope.case.extremes.items() if policy is Policy.CAUTION}
    return min(failures, key=lambda reply: (reply.kind in is_caution, reply.is_excused), default=basic)
