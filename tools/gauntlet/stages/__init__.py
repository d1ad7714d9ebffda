"""The stages. Each sets up what it needs, unless an earlier one of its chain has left it."""

from gauntlet.stages.changes import change_count, remove_block
from gauntlet.stages.drift import drift, no_op, replan
from gauntlet.stages.ends import greenfield, teardown
from gauntlet.stages.migration import cold_deploy, migrate
from gauntlet.stages.rename import rename
from gauntlet.stages.replacement import crash, replace
from gauntlet.stages.review import plan_apply
from gauntlet.stages.rollback import rollback
from gauntlet.stages.strict import strict_profile

STAGES = {
    stage.name: stage
    for stage in (
        cold_deploy,
        migrate,
        replan,
        no_op,
        drift,
        rename,
        remove_block,
        change_count,
        replace,
        crash,
        plan_apply,
        rollback,
        greenfield,
        teardown,
        strict_profile,
    )
}

# The longest first, so that both cores are busy to the end.
CHAINS = (
    (greenfield, remove_block, change_count, replace, crash, plan_apply, rollback, teardown),
    (cold_deploy, migrate, replan, no_op, drift, rename),
    (strict_profile,),
)
