"""The config section for finding groups."""

from pydantic import Field

from riskweave.families.lesson import Section


class Discovery(Section):
    window_days: float = Field(7, gt=0, le=3650, description="how far before a boundary actions are read")
    max_lag_s: float = Field(1800, gt=0, le=1e7, description="actions further apart than this are not a co-action")
    half_lag_s: float = Field(300, gt=0, description="the lag at which a co-action counts half")
    crowd: float = Field(20, gt=0, description="the number of other accounts on a key at which it counts half")
    text_weight: float = Field(1.0, ge=0)
    link_weight: float = Field(1.0, ge=0)
    target_weight: float = Field(0.7, ge=0)
    tag_weight: float = Field(0.3, ge=0)
    moment_weight: float = Field(0, ge=0, description="of posting anything at the same time; try 2 for a few channels")
    min_tie: float = Field(1.2, gt=0, description="the tie that can start a group; a co-action weighs up to its kind")
    cohesion: float = Field(
        0.25, gt=0, le=1, description="a member's mean tie to its group, as a share of the tie that started the group"
    )
    min_size: int = Field(2, ge=2)
    reported_ties: int = Field(20, gt=0, description="how many of its strongest ties a group lists")
