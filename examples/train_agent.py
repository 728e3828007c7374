"""Trains agents with and without a planner's routes, and animates an episode."""

import argparse
import math
from pathlib import Path

import keras
from matplotlib.figure import Figure
from PIL import Image

import kerakit as kk

UPDATES_PER_EPOCH = 40


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--planner", type=Path, help="a saved one; else one is trained")
    parser.add_argument("--size", type=int, default=8, help="the side of the maps")
    parser.add_argument("--updates", type=int, default=3000, help="for each agent")
    parser.add_argument("--output", type=Path, default=Path("output"))
    options = parser.parse_args(arguments)
    options.output.mkdir(parents=True, exist_ok=True)

    if options.planner:
        planner = keras.saving.load_model(options.planner)
    else:
        print("Training the planner on 2,000 routes")
        planner = kk.Seq2SeqPlanner(seed=0)
        planner.fit(*kk.worlds.sample(2000, options.size, seed=0))
    # The agents get the worlds, and never the solver's plans.
    worlds, _ = kk.worlds.sample(1000, options.size, seed=1, task="collect")
    unseen, best_plans = kk.worlds.sample(128, options.size, seed=2, task="collect")

    # The flat learner does better with a shorter horizon than the default.
    agents = {
        "With routes": kk.MacroQLearner(planner, seed=0),
        "Primitive actions only": kk.MacroQLearner(
            planner, macros=False, discount=0.95, exploration=0.1, seed=0
        ),
    }
    histories = {}
    for name, agent in agents.items():
        histories[name] = agent.fit(
            worlds,
            epochs=math.ceil(options.updates / UPDATES_PER_EPOCH),
            steps_per_epoch=UPDATES_PER_EPOCH,
            validation_data=unseen,
        ).history
        scores = kk.worlds.score(unseen, agent.predict(unseen), task="collect")
        print(f"{name}: {scores['reached']:.1%} of {len(unseen)} new worlds finished")
        if scores["reached"]:
            print(
                f"  at {scores['excess_cost']:.2f} above the optimal cost, on average"
            )

    agent = agents["With routes"]
    agent.save(options.output / "agent.keras")
    draw_curves(histories, options.output / "learning_curves.png")
    longest = max(range(len(unseen)), key=lambda index: len(best_plans[index]))
    animate(agent, unseen[longest], options.output / "episode.gif")
    print(f"Saved the agent and two pictures in {options.output}")


def draw_curves(histories, path):
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    finished, returns = figure.subplots(1, 2, sharex=True)
    for (name, logs), style in zip(histories.items(), ("-", "--"), strict=True):
        steps = logs["environment_steps"]
        finished.plot(steps, logs["val_success"], style, marker=".", label=name)
        returns.plot(steps, logs["return"], style, marker=".")
    finished.set(ylabel="new worlds finished", ylim=(-0.03, 1.03), xscale="log")
    finished.yaxis.set_major_formatter("{x:.0%}")
    finished.legend(loc="center left", frameon=False)
    returns.set(ylabel="mean return in training, exploring")
    for ax in (finished, returns):
        ax.set_xlabel("environment steps")
        ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)


def animate(agent, world, path):
    env = kk.worlds.GridEnv(world, task="collect", render_mode="rgb_array")
    env.reset()
    frames = [Image.fromarray(env.render())]
    for action in agent.predict([world])[0] or []:
        env.step(kk.worlds.ACTIONS.index(action))
        frames.append(Image.fromarray(env.render()))
    pauses = [1000 // env.metadata["render_fps"]] * (len(frames) - 1) + [2000]
    frames[0].save(
        path, save_all=True, append_images=frames[1:], duration=pauses, loop=0
    )


if __name__ == "__main__":
    main()
