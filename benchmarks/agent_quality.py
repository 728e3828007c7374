"""MacroQLearner at default settings, beside the optimum, a rule and other learners.

The defaults were chosen on seeds below 1,000; this script uses none of them.
Times are CPU seconds.
"""

import argparse
import time

import keras
import numpy as np
from nearest_life import nearest_life_plan

import kerakit as kk
from kerakit.training.optimizers import DefaultAdam
from kerakit.worlds import GridEnv, sample
from kerakit.worlds.episode import can_collect

#: The side, the lives and the number of worlds.
TESTS = [(8, 4, 1000), (16, 6, 500), (32, 10, 30)]
#: The best of the settings that were tried.
FLAT = {"macros": False, "discount": 0.95, "exploration": 0.1}


def collect_worlds(count, size=8, lives=4, seed=0):
    return sample(count, size, seed, task="collect", num_lives=lives)


def costs_of(worlds, plans):
    outcomes = [w.run(p, "collect") for w, p in zip(worlds, plans, strict=True)]
    return np.array([each.cost if each.reached else np.nan for each in outcomes])


def describe(costs, best):
    done = ~np.isnan(costs)
    text = f"{done.mean():.1%} finished"
    if done.any():
        text += f", {costs[done].sum() / best[done].sum() - 1:.2%} above the optimum"
    return text


def train_planner():
    worlds, plans = sample(2000, 8, seed=1000)
    planner, start = kk.Seq2SeqPlanner(seed=1000), time.process_time()
    planner.fit(worlds, plans, verbose=0)
    print(f"planner: {len(plans)} routes of {sum(map(len, plans))} steps in all")
    print(f"  fit in {time.process_time() - start:.0f} s")
    return planner


def quality(options):
    planner = train_planner()
    tests = []
    for size, lives, count in TESTS:
        worlds, plans = collect_worlds(count, size, lives, seed=2000 + size)
        best = costs_of(worlds, plans)
        tests.append((f"{size}x{size}, {lives} lives", worlds, best))
        nearest = costs_of(worlds, map(nearest_life_plan, worlds))
        print(f"nearest life, {tests[-1][0]}: {describe(nearest, best)}")
    for seed in options.seeds:
        worlds, _ = collect_worlds(3000, seed=seed)
        agent = kk.MacroQLearner(planner, seed=seed)
        agent.adapt(worlds)
        first = costs_of(tests[0][1], agent.predict(tests[0][1]))
        print(f"seed {seed}, untrained: {describe(first, tests[0][2])}")

        agent, start = kk.MacroQLearner(planner, seed=seed), time.process_time()
        steps = agent.fit(worlds, verbose=0).history["environment_steps"][-1]
        print(f"  fit in {time.process_time() - start:.0f} s, {steps:.0f} steps")
        for name, unseen, best in tests:
            print(
                f"  {name}: {describe(costs_of(unseen, agent.predict(unseen)), best)}"
            )


def many_lives(options):
    """Past the solver's limit, only the rule is there to compare with."""
    agent = kk.MacroQLearner(train_planner(), seed=options.seeds[0])
    agent.fit(collect_worlds(3000, seed=options.seeds[0])[0], verbose=0)
    for lives in (16, 24, 40):
        drawn, _ = sample(100, 32, seed=3000, num_lives=lives)
        worlds = list(filter(can_collect, drawn))[:10]
        ours = costs_of(worlds, agent.predict(worlds))
        rules = costs_of(worlds, map(nearest_life_plan, worlds))
        print(f"{lives} lives: {ours.sum() / rules.sum() - 1:+.1%} against the rule")


def learning_curve(agent, seed, epochs, steps_per_epoch):
    unseen, plans = collect_worlds(500, seed=2008)

    def report(epoch, logs):
        result = describe(
            costs_of(unseen, agent.predict(unseen)), costs_of(unseen, plans)
        )
        print(f"  {logs['environment_steps']:.0f} steps: {result}")

    agent.fit(
        collect_worlds(3000, seed=seed)[0],
        epochs=epochs,
        steps_per_epoch=steps_per_epoch,
        callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=report)],
        verbose=0,
    )


def first_steps(options):
    planner = train_planner()
    for seed in options.seeds:
        print(f"seed {seed}")
        agent = kk.MacroQLearner(planner, seed=seed)
        agent.compile(keras.optimizers.Adam(0.003))  # The default, before it decays.
        learning_curve(agent, seed, epochs=8, steps_per_epoch=8)


def flat(options):
    for seed in options.seeds:
        agent = kk.MacroQLearner(None, seed=seed, **FLAT)
        agent.compile(DefaultAdam(0.001))  # It decays, which a stock one would not.
        learning_curve(agent, seed, epochs=10, steps_per_epoch=options.steps // 640)


def stable_baselines(options):
    """Both get a map that is centred on the walker, which suits a dense network."""
    import stable_baselines3 as sb3
    import torch
    from gymnasium import spaces, wrappers
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    def centred(planes):
        row, column = divmod(planes[0].argmax(), 8)
        view = np.zeros((4, 15, 15), np.float32)
        view[0] = 1
        view[:, 7 - row : 15 - row, 7 - column : 15 - column] = planes[1:]
        return view.ravel()

    def make_env(worlds):
        space = spaces.Box(0, 1, (4 * 15 * 15,), np.float32)
        return wrappers.TransformObservation(GridEnv(worlds, "collect"), centred, space)

    def play(model, worlds, deterministic):
        envs = list(map(make_env, worlds))
        live = {env: env.reset()[0] for env in envs}
        while live:
            states = np.stack(list(live.values()))
            actions, _ = model.predict(states, deterministic=deterministic)
            steps = {env: env.step(a) for env, a in zip(live, actions, strict=True)}
            live = {env: step[0] for env, step in steps.items() if not any(step[2:4])}
        episodes = [env.unwrapped.episode for env in envs]
        return costs_of(worlds, [episode.plan for episode in episodes])

    torch.set_num_threads(1)
    unseen, plans = collect_worlds(500, seed=2008)
    best = costs_of(unseen, plans)
    for seed in options.seeds:
        worlds, _ = collect_worlds(3000, seed=seed)
        envs = make_vec_env(make_env, 16, seed, env_kwargs={"worlds": worlds})
        shared = {
            "gamma": 0.95,
            "seed": seed,
            "policy_kwargs": {"net_arch": [128, 128]},
        }
        if options.part == "dqn":
            model = sb3.DQN(
                "MlpPolicy",
                envs,
                learning_rate=5e-4,
                buffer_size=100_000,
                learning_starts=5000,
                batch_size=128,
                train_freq=2,
                target_update_interval=2000,
                exploration_final_eps=0.1,
                n_steps=3,
                **shared,
            )
        else:
            envs = VecNormalize(envs, norm_obs=False, gamma=0.95)
            settings = {"n_steps": 128, "batch_size": 256, "n_epochs": 4}
            model = sb3.PPO(
                "MlpPolicy", envs, 1e-3, ent_coef=0.01, **settings, **shared
            )

        def report(*_, model=model):
            if model.num_timesteps % (options.steps // 160 * 16) == 0:
                greedy, sampled = (
                    describe(play(model, unseen, is_greedy), best)
                    for is_greedy in (True, False)
                )
                print(f"  {model.num_timesteps} steps: {greedy}; exploring, {sampled}")
            return True

        model.learn(options.steps, callback=report)


if __name__ == "__main__":
    parts = {"quality": quality, "first-steps": first_steps, "flat": flat}
    parts |= {"lives": many_lives, "dqn": stable_baselines, "ppo": stable_baselines}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1001, 1002, 1003])
    parser.add_argument("--steps", type=int, default=1_000_000, help="for the others")
    options = parser.parse_args()
    parts[options.part](options)
    print(f"{time.process_time():.0f} s in all")
