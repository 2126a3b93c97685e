import yaml
from kfp import compiler

from riskweave.pipelines.graph import training


def test_the_pipeline_compiles_with_its_steps_in_order(tmp_path):
    compiler.Compiler().compile(training, str(tmp_path / "training.yaml"))
    spec = yaml.safe_load((tmp_path / "training.yaml").read_text())
    dags = [spec["root"]["dag"], *(part["dag"] for part in spec["components"].values() if "dag" in part)]
    tasks = {key: task for dag in dags for key, task in dag["tasks"].items()}
    name = {key: task["taskInfo"]["name"] for key, task in tasks.items()}
    after = {name[key]: [name[other] for other in task.get("dependentTasks", [])] for key, task in tasks.items()}
    assert after == {
        **{"prepare": [], "new-run": ["prepare"]},
        **{"train": [], "evaluate": ["train"], "gate": ["evaluate"], "register": ["gate"]},
    }
    assert not any(task.get("cachingOptions") for task in tasks.values())
