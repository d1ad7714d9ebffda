"""Turns a blueprint into an assembly. Run with a pickled blueprint, it is an app for `cdk --app`."""

import pickle
import sys
from pathlib import Path

from aws_cdk import App, Stack

from tests.gauntlet.apps.adoption import add_adopters
from tests.gauntlet.apps.busy import add_busy_cluster
from tests.gauntlet.apps.estate import EstateStack
from tests.gauntlet.apps.lenient import add_lenient_moves
from tests.gauntlet.apps.twin import LooseStack, TwinStack
from tests.gauntlet.blueprints import ANNEX, BUSY, LENIENT, Adoption, Blueprint, Busy, Estate, Lenient, Loose, Twin


def synthesize(blueprint: Blueprint, folder: Path | None = None) -> Path:
    # The cdk command turns this on for the apps that it runs.
    context: dict[str, object] = {"aws:cdk:enable-path-metadata": True}
    if isinstance(blueprint, Estate) and blueprint.reconcile:
        context["settle:reconcile"] = blueprint.reconcile
    app = App(outdir=str(folder) if folder else None, context=context, stack_traces=False)
    match blueprint:
        case Estate():
            EstateStack(app, blueprint)
        case Twin():
            TwinStack(app, blueprint)
        case Loose():
            LooseStack(app, blueprint)
        case Adoption():
            add_adopters(Stack(app, ANNEX), blueprint)
        case Lenient():
            add_lenient_moves(Stack(app, LENIENT), blueprint)
        case Busy():
            add_busy_cluster(Stack(app, BUSY), blueprint)
    return Path(app.synth().directory)


if __name__ == "__main__":
    synthesize(pickle.loads(Path(sys.argv[1]).read_bytes()))
