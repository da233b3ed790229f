from inspect_ai import task
from shop import tasks

from thinkingbox.train.inspect_ai import as_task


@task
def shop():
    return as_task(tasks, config="config.json")
