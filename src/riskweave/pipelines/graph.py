"""The training pipeline in the KFP DSL. Each component only calls its step, so its image needs this package."""

from kfp import dsl

IMAGE = "riskweave:python"


@dsl.component(base_image=IMAGE, install_kfp_package=False)
def step(name: str, argument: str) -> str:
    from riskweave.pipelines.steps import run_step

    return run_step(name, argument)


def _task(name: str, argument: object) -> dsl.PipelineTask:
    # Steps keep their own work by the data's fingerprint, which KFP's cache of arguments would miss.
    return step(name=name, argument=argument).set_display_name(name).set_caching_options(False)


@dsl.pipeline(name="riskweave-training")
def training(request: str) -> None:
    """Train, evaluate, gate and register one model. `request` is a RunRequest as JSON."""
    task = _task("prepare", request)
    with dsl.If(task.output != "", name="new-run"):
        for name in ("train", "evaluate", "gate", "register"):
            task = _task(name, task.output)
