"""The rule that the agent is compared with: always go to the nearest life."""

from kerakit.worlds import GridWorld, solve
from kerakit.worlds.grid_world import Walk


def nearest_life_plan(world):
    """Takes the solver's cheapest route to any life, on the map as it is by then."""
    walk, plan = Walk(world, "collect"), []
    while not walk.is_finished:
        goals = sorted(walk.lives_left) or [world.destination]
        _, route = min(
            (cheapest_route(walk, goal) for goal in goals), key=lambda r: r[0]
        )
        walk.follow(route)
        plan += route
        if walk.due:
            plan.append(walk.due)
            walk.advance(walk.due)
    return plan


def cheapest_route(walk, goal):
    symbols = [["." if s in "SD" else s for s in row] for row in walk.symbols()]
    symbols[walk.cell[0]][walk.cell[1]], symbols[goal[0]][goal[1]] = "S", "D"
    leg = GridWorld("\n".join(map("".join, symbols)), walk.world.costs)
    route = solve(leg)
    return leg.run(route).cost, route
