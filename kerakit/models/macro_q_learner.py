"""An agent whose choices are a planner's whole routes."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
import numpy as np

from kerakit.arguments import check_integer, check_list, check_number
from kerakit.data.codec import Codec, Inputs, Shape
from kerakit.data.observation_codec import LIFE_COUNTS, OBSERVATIONS
from kerakit.data.observer import Observer
from kerakit.data.route_codec import RouteCodec
from kerakit.data.rows import Rows, object_array
from kerakit.layers.q_network import QNetwork
from kerakit.models.base import BaseModel, Plan
from kerakit.models.seq2seq_planner import Seq2SeqPlanner
from kerakit.tensors import take_per_row
from kerakit.training import streams
from kerakit.training.batches import Batches
from kerakit.training.budget import Budget
from kerakit.training.chunks import Chunk
from kerakit.training.coach import UPDATES_PER_EPOCH, Coach, ReplayBudget
from kerakit.training.optimizers import DefaultAdam
from kerakit.training.player import Player, batches_of, scores
from kerakit.training.rounds import Rounds
from kerakit.worlds.episode import can_collect, check_max_steps
from kerakit.worlds.grid_world import (
    ACTIONS,
    LIFE,
    GridWorld,
    Walk,
    check_costs_known,
)

_CELLS_PER_CALL = 2**16
_EDGES_PER_BATCH = 2**16
_UPDATES = 3000


@keras.saving.register_keras_serializable(package="kerakit")
class MacroQLearner(BaseModel):
    """Learns from reward to take every life, and then to end on the destination.

    Its choices are the six primitive actions, and the planner's route to each life or
    to the destination. `x` is a list of `GridWorld`s or map texts, of any size that
    the planner takes and with up to 64 lives. There is no `y`: `fit` plays episodes
    with the rewards of `GridEnv`, and learns by semi-Markov double Q-learning with
    replay. It logs `return`, `success` and `environment_steps`. `evaluate` gives the
    first two without exploring, and as its loss compares each episode's first Q-value
    with the discounted return that followed.

    `model(x)` takes the `x` from `model.encode(worlds)`, and returns Q-values, (rows,
    choices): for each of `kerakit.worlds.ACTIONS`, the route to the destination, and
    the route to each life in reading order; `-inf` where there is no such route.

    Args:
        planner: A trained `Seq2SeqPlanner`. The agent keeps a frozen copy.
        macros: Whether routes are among the choices. If not, the planner is never
            asked, and may be `None`.
        units: The width of the network.
        discount: The discount for each primitive step, between 0 and 1.
        exploration: The share of choices that are random, once it has fallen from 1,
            which takes up to 300 updates.
        max_steps: The step limit; by default, four for each cell of the map.
        seed: Makes training repeatable.

    Example:

    >>> planner = Seq2SeqPlanner()
    >>> planner.adapt(["SLD"], [["right", "take", "right"]])
    >>> agent = MacroQLearner(planner, seed=0)
    >>> history = agent.fit(["LS.DL"], epochs=3, verbose=0)  # doctest: +SKIP
    >>> agent.predict(["LSD"])  # doctest: +SKIP
    [['left', 'take', 'right', 'right']]
    """

    #: What its plans do, for `kerakit.worlds.score` and the callbacks.
    task = "collect"
    codec_class = RouteCodec
    _takes_targets = False

    def __init__(
        self,
        planner: Seq2SeqPlanner | None,
        macros: bool = True,
        units: int = 32,
        discount: float = 0.99,
        exploration: float = 0.2,
        max_steps: int | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        kwargs["dtype"] = "float32"  # Half precision would confuse long routes' costs.
        super().__init__(seed=seed, **kwargs)
        self.macros = bool(macros)
        self.units = check_integer("units", units)
        self.discount = check_number("discount", discount, below=1)
        if not self.discount:
            raise ValueError(f"`discount` must be above 0. Received: {discount=}")
        self.exploration = check_number("exploration", exploration, below=1)
        self.max_steps = check_max_steps(max_steps)
        self.planner = _frozen_copy(planner) if macros or planner is not None else None
        self._coach: Coach | None = None
        self._awaits_weights = False

    def build(self, input_shape: Any) -> None:
        self._check_adapted()
        arguments = (len(self.codec.cells), self.units, self.discount)
        self.network = QNetwork(*arguments, name="network")
        self.target_network = QNetwork(*arguments, name="target_network")
        self.network.build(None)
        self.target_network.build(None)
        self.target_network.trainable = False
        self.environment_steps = self.add_weight(
            (), "zeros", "uint32", trainable=False, name="environment_steps"
        )

    def call(self, inputs: Inputs) -> Any:
        self._check_encoded(inputs)
        return self.network.values(self.network(inputs))

    def compute_output_shape(self, input_shape: Any) -> Any:
        rows, goals = input_shape["openings"]
        return (rows, len(ACTIONS) + goals)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "planner": self.planner and self.planner.get_config(),
            "macros": self.macros,
            "units": self.units,
            "discount": self.discount,
            "exploration": self.exploration,
            "max_steps": self.max_steps,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        planner = config["planner"] and Seq2SeqPlanner.from_config(config["planner"])
        agent = super().from_config(config | {"planner": planner})
        agent._awaits_weights = agent.macros
        return agent

    def load_own_variables(self, store: Any) -> None:
        super().load_own_variables(store)
        self._awaits_weights = False

    def set_weights(self, weights: Any) -> None:
        super().set_weights(weights)
        self._awaits_weights = False

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        steps: int | None = None,
        callbacks: Any = None,
    ) -> list[list[str] | None]:
        """Plays each world, and returns its primitive actions; `None` if unfinished."""
        rows = self._read_known(x)

        def play(chunk: Chunk) -> np.ndarray:
            worlds = rows.x[chunk.row_numbers[: chunk.real_rows]]
            plans = object_array([None] * len(worlds))
            possible = np.flatnonzero(list(map(can_collect, worlds)))
            games = self._player().play(worlds[possible])
            for index, game in zip(possible, games, strict=True):
                if game.episode.walk.is_finished:
                    plans[index] = game.episode.plan
            return plans

        def max_rows(shape: Shape) -> int:
            return min(max(_CELLS_PER_CALL // math.prod(shape), 1), 512)

        return self._map_rows(
            play,
            rows,
            max_rows=max_rows,
            batch_size=batch_size,
            verbose=verbose,
            steps=steps,
            callbacks=callbacks,
        ).tolist()

    def q_values(
        self, world: GridWorld | str, after: Sequence[str] = ()
    ) -> dict[str, float]:
        """Returns the Q-value of each choice that is on offer, by name.

        The names are the actions, `"destination"`, and such as `"life (2, 5)"`.

        Args:
            world: One world or map text.
            after: Legal actions to take first; by default the agent is on the source.
        """
        walk = Walk(self._read_known([world]).x[0], "collect")
        if error := walk.follow(check_list("after", after, of="action names")):
            raise ValueError(f"`after` must hold legal actions. Received: {error}")
        player = self._player()
        (state,) = player.observe([walk])
        (values,) = player.q_values([state])
        lives = [f"life {cell}" for cell in state.goals[1:]]
        names = [*ACTIONS, "destination", *lives]
        return {names[choice]: float(values[choice]) for choice in state.choices()}

    def encode(self, x: Any, y: Any = None) -> Any:
        """Returns the first observation of each world, as `model(x)` takes them."""
        self._check_adapted()
        _, rows = self._study(self._read_examples(x, y))
        walks = [Walk(world, "collect") for world in rows.x]
        rows = OBSERVATIONS.read(self._player().observe(walks))
        return OBSERVATIONS.encode(rows, (OBSERVATIONS.padded_sizes(rows).max(),))[0]

    def export(self, *arguments: Any, **options: Any) -> None:
        """Is refused: the agent plays by the world's rules, which are in Python."""
        raise NotImplementedError(
            "A MacroQLearner plays its episodes in Python, so it cannot be one graph. "
            "Use `save` for the whole agent, or `export` on its `planner`."
        )

    def _player(self) -> Player:
        planner = self.planner if self.macros else None
        # With a batch size, the planner keeps each call whole, and so compiles less.
        plan = planner and functools.partial(planner.predict, batch_size=512)
        return Player(self._runner, Observer(self.codec, plan))

    def _batches_to_train(
        self, codec: Codec, rows: Rows, batch_size: int, *arrangement: Any
    ) -> Batches:
        if self._awaits_weights:
            raise ValueError(
                "A copy made from a config has an untrained planner, and keeps it "
                "frozen. Load its weights, or make a `MacroQLearner(agent.planner)`."
            )
        # No choice is better than another where an episode cannot be finished.
        playable = rows.take(np.flatnonzero(list(map(can_collect, rows.x))))
        if not len(playable):
            raise ValueError(
                "`x` must have a world in which every life and the destination can be "
                f"reached. Received: walls that cut one off in all {len(rows)} worlds"
            )
        example = self._example(codec, playable)
        self._coach = Coach(self._player, playable, batch_size)
        return Rounds(OBSERVATIONS, example, UPDATES_PER_EPOCH, self._coach.next_round)

    def _batches_to_evaluate(
        self, codec: Codec, rows: Rows, batch_size: int | None, steps: int | None
    ) -> Batches:
        rows = rows.head(batch_size, steps)
        batch_size = batch_size or self._budget(rows).batch_size

        def play() -> Batches:
            games = self._player().play(rows.x)
            self._scores = scores([game.episode for game in games], rows.weights)
            states = [game.first_state for game in games]
            truths = [(game.first_choice, game.discounted_return) for game in games]
            return batches_of(states, truths, rows.weights, batch_size)

        count = math.ceil(len(rows) / batch_size)
        return Rounds(OBSERVATIONS, self._example(codec, rows), count, play)

    def _example(self, codec: Any, rows: Rows) -> Rows:
        """Checks that rewards can be had from these worlds, and shows a row of them."""
        check_costs_known(rows.x, "The reward")
        if self._runner.backend.is_distributed():
            raise ValueError(
                "A MacroQLearner plays its episodes on one device; make it outside "
                "any distribution. Received: a distribution over several"
            )
        states = Observer(codec, None)([Walk(rows.x[0], "collect")])
        weights = None if rows.weights is None else rows.weights[:1]
        return OBSERVATIONS.read(states, [(0, 0)]).weighted(weights)

    def _prepare(self, plan: Plan) -> list[keras.callbacks.Callback]:
        # Handed over, so that the replay memory goes when the training ends.
        coach, self._coach = self._coach, None
        return [coach] if coach else []

    def _score_outputs(self, data: Any, steps: int | None) -> dict[str, float]:
        return dict(self._scores)

    def _codec_for(self, rows: Rows) -> Codec:
        return self.planner.codec if self.planner else super()._codec_for(rows)

    def _read(self, x: Any, y: Any) -> Rows:
        if y is not None:
            raise ValueError(
                "A MacroQLearner learns from reward alone; give it the worlds without "
                f"their plans. Received: y of type {type(y).__name__}"
            )
        if streams.is_stream(x):
            self._checked_stream(x)
        return super()._read(x, y)

    def _checked_stream(self, stream: Any, *arguments: Any, **options: Any) -> Any:
        raise TypeError(
            "A MacroQLearner makes its own batches by playing; give it a list of "
            f"worlds. Received: a stream of type {type(stream).__name__}"
        )

    def _check_rows(self, rows: Rows) -> None:
        if self.planner and self.macros:
            self.planner._check_rows(rows)
        for index, world in enumerate(rows.x):
            if (lives := len(world.find_all(LIFE))) > LIFE_COUNTS[-1]:
                raise ValueError(
                    f"A map may have at most {LIFE_COUNTS[-1]} lives. "
                    f"Received: world {index}, which has {lives}"
                )

    def _check_encoded(self, inputs: Any, with_targets: bool = True) -> None:
        self._check_adapted()
        if not isinstance(inputs, Mapping) or OBSERVATIONS.input_ranks.keys() - inputs:
            raise TypeError(
                "`model(x)` takes the dict that `model.encode(worlds)` returns. "
                f"Received: another x, of type {type(inputs).__name__}"
            )

    def _budget(self, rows: Rows | None) -> Budget:
        worlds = () if rows is None else rows.x
        goals = 1 + max((len(world.find_all(LIFE)) for world in worlds), default=0)
        batch_size = min(max(_EDGES_PER_BATCH // goals**3, 2), 64)
        return ReplayBudget(batch_size, _UPDATES, max_passes=_UPDATES)

    def _default_optimizer(self) -> DefaultAdam:
        return DefaultAdam(0.003)

    def _default_loss(self) -> keras.losses.Loss:
        return keras.losses.Huber()

    def _accept_objectives(self, losses: list[Any], metrics: list[Any]) -> None:
        """Any that compares numbers will do: they see targets and Q-values."""

    def _loss_arguments(self, x: Inputs, y: Any, y_pred: Any) -> tuple[Any, Any]:
        return y, take_per_row(y_pred, x["choice"][:, None])

    _metric_arguments = _loss_arguments


def _frozen_copy(planner: Any) -> Seq2SeqPlanner:
    """Copies the planner, so that the user's own can go on training."""
    if not isinstance(planner, Seq2SeqPlanner):
        raise TypeError(
            "`planner` must be a trained `Seq2SeqPlanner`, unless `macros=False`. "
            f"Received: planner of type {type(planner).__name__}"
        )
    planner._check_adapted()
    copy = planner._copy()
    copy.trainable = False
    return copy
