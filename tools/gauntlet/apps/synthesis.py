"""Turns a blueprint into an assembly."""

from pathlib import Path

from aws_cdk import App, Stack

from gauntlet.apps.adoption import add_adopters
from gauntlet.apps.estate import EstateStack
from gauntlet.apps.lenient import add_lenient_moves
from gauntlet.apps.twin import LooseStack, TwinStack
from gauntlet.blueprints import ANNEX, LENIENT, Adoption, Blueprint, Estate, Lenient, Loose, Twin


def synthesize(blueprint: Blueprint, folder: Path | None = None) -> None:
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
    app.synth()
