"""The views of one camera: its own, and the presets that it patrols between."""

from collections.abc import Callable

from scd_edge.monitor.match import Match, View
from scd_edge.monitor.references import References
from scd_edge.monitor.scene import SceneModel

MAX_VIEWS = 8
# A camera that stays away from its first view for longer is not on patrol.
LONGEST_ROUND_S = 600.0

NewScene = Callable[[References, int], SceneModel]


class Patrol:
    """A strange view becomes a preset when the camera comes back to it from its first view."""

    def __init__(self, new_scene: NewScene, scenes: list[SceneModel], may_patrol: bool) -> None:
        self._new_scene, self._may_patrol = new_scene, may_patrol
        self.scenes, self.home, self.present = scenes, scenes[0], scenes[0]
        self._strangers: list[SceneModel] = []

    def compare(self, time_s: float, view: View, sharpness: float) -> Match | None:
        """The frame against its view, which becomes `present`. None if it shows no known view."""
        is_away = time_s - self.home.seen_at_s > LONGEST_ROUND_S
        known = [self.home] if is_away else dict.fromkeys([self.present, *self.scenes])
        for scene in known:
            match = scene.compare(time_s, view)
            if match.tampering != "moved":
                return self._turn_to(scene, time_s, match)
        if not self._may_patrol or is_away:
            self._strangers = []
            return None
        return self._meet(time_s, view, sharpness)

    def _meet(self, time_s: float, view: View, sharpness: float) -> Match | None:
        left_home_s = self.home.seen_at_s
        self._strangers = strangers = [
            scene
            for scene in self._strangers[-MAX_VIEWS:]
            if time_s - scene.seen_at_s <= LONGEST_ROUND_S
            and (scene.references.usable or scene.seen_at_s > left_home_s)
        ]
        for scene in strangers:
            if scene.references.usable and not (match := scene.compare(time_s, view)).tampering:
                if scene.seen_at_s > left_home_s or len(self.scenes) == MAX_VIEWS:
                    scene.seen_at_s = time_s
                    return None
                strangers.remove(scene)
                self.scenes.append(self._new_scene(scene.references, len(self.scenes)))
                return self._turn_to(self.scenes[-1], time_s, match)
        if not strangers or strangers[-1].references.usable:
            strangers.append(self._new_scene(References(view, self.home.references.limits), -1))
        strangers[-1].learn(time_s, view, sharpness)
        return None

    def _turn_to(self, scene: SceneModel, time_s: float, match: Match) -> Match:
        if scene is not self.present:
            self.present.hide(time_s)
            self.present = scene
        return match
