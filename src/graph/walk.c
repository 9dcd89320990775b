/*
 * Walks: the list of visits is also the queue.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "graph/walk.h"

#define FIRST_CAPACITY 32

Walk
walk_begin(int32 *positions)
{
	return (Walk){.visits = palloc(FIRST_CAPACITY * sizeof(Visit)),
				  .capacity = FIRST_CAPACITY,
				  .positions = positions};
}

static void
append(Walk *walk, int32 node, int32 depth)
{
	if (unlikely(walk->count == walk->capacity))
	{
		walk->capacity *= 2;
		walk->visits = repalloc(walk->visits, walk->capacity * sizeof(Visit));
	}
	walk->positions[node] = walk->count;
	walk->visits[walk->count++] = (Visit){node, depth};
}

void
walk_add(Walk *walk, int32 node, int32 depth)
{
	CHECK_FOR_INTERRUPTS();
	if (walk_find(walk, node) == NULL)
		append(walk, node, depth);
}

static void
follow_next(Walk *walk, const Graph *graph)
{
	Visit from = walk->visits[walk->followed++];

	CHECK_FOR_INTERRUPTS();
	for (int32 i = graph->first[from.node]; i < graph->first[from.node + 1]; i++)
	{
		if (walk_find(walk, graph->targets[i]) == NULL)
			append(walk, graph->targets[i], from.depth + 1);
	}
}

void
walk_spread(Walk *walk, const Graph *graph, int32 max_depth)
{
	while (walk->followed < walk->count && walk->visits[walk->followed].depth < max_depth)
		follow_next(walk, graph);
}

/* A node that the walk reached one step before this one, and that has an edge to it. */
static const Visit *
step_back(const Walk *walk, const Graph *reversed, const Visit *visit)
{
	for (int32 i = reversed->first[visit->node]; i < reversed->first[visit->node + 1]; i++)
	{
		const Visit *earlier = walk_find(walk, reversed->targets[i]);

		if (earlier != NULL && earlier->depth == visit->depth - 1)
			return earlier;
	}
	return NULL;
}

int32 *
walk_shortest_path(Walk *walk, const Graph *graph, const Graph *reversed, int32 start, int32 goal,
				   int32 *length)
{
	const Visit *visit;
	int32 *path;

	walk_add(walk, start, 0);
	while ((visit = walk_find(walk, goal)) == NULL)
	{
		if (walk->followed == walk->count)
			return NULL;
		follow_next(walk, graph);
	}

	*length = visit->depth + 1;
	path = palloc(*length * sizeof(int32));
	for (; visit != NULL; visit = step_back(walk, reversed, visit))
		path[visit->depth] = visit->node;
	return path;
}
