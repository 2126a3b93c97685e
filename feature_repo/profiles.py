"""What `feast apply` reads: one view for each kind of profile that an aliased model version needs."""

from riskweave.features.feast_views import ENTITY
from riskweave.scoring.promotion import profile_views
from riskweave.settings import Settings

entity = ENTITY
globals().update({view.name: view for view in profile_views(Settings())})  # Feast finds objects by module-level name
