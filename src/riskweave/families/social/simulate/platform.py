"""Plans campaigns, crowds and everyday life, and returns the tables."""

from random import Random

from riskweave.errors import InvalidInput
from riskweave.families.social.simulate import campaigns, crowds, drifts, everyday, tables
from riskweave.families.social.simulate.world import World
from riskweave.tables.dataset import Dataset

MAX_SCALE = 100


def simulate(seed: int = 0, scale: float = 1.0, drift: str | None = None) -> Dataset:
    """Sixty days of about `800 * scale` accounts and `20,000 * scale` posts. A drift changes only the last 30%."""
    if seed < 0:
        raise InvalidInput(f"seed {seed} is negative. Use a whole number from 0 up.")
    if not 0 < scale <= MAX_SCALE:
        raise InvalidInput(f"scale {scale} must be above 0 and at most {MAX_SCALE}. Scale 1 is 800 accounts.")
    if drift is not None and drift not in drifts.DRIFTS:
        raise InvalidInput(f'social has no drift "{drift}". Choose one of: {", ".join(drifts.DRIFTS)}.')

    world = World(Random(seed), scale)
    campaigns.plan(world)
    crowds.plan(world)
    everyday.plan(world)
    drifts.change(world.posts, drift)
    return Dataset(tables.frames(world, seed, drift))
