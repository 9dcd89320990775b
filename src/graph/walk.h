/*
 * Breadth-first walks, whose cost is that of what they reach and not of the graph.
 */
#ifndef IDEM_WALK_H
#define IDEM_WALK_H

#include "graph/graph.h"

#define WALK_ANY_DEPTH PG_INT32_MAX

typedef struct Visit
{
	int32 node;
	int32 depth;
} Visit;

/*
 * A set of nodes in the order that they were reached.  "positions" has an
 * element for each node of the graph, and is never cleared: an element counts
 * only if the visit that it points to points back.  So walks can take turns with
 * one array, and an earlier walk then keeps its visits but can do nothing more.
 */
typedef struct Walk
{
	Visit *visits;
	int32 count;
	int32 capacity;
	int32 followed; /* the edges of the visits before this one have been followed */
	int32 *positions;
} Walk;

extern Walk walk_begin(int32 *positions);

/* NULL if the node has not been reached. */
static inline const Visit *
walk_find(const Walk *walk, int32 node)
{
	int32 position = walk->positions[node];

	if (position < walk->count && walk->visits[position].node == node)
		return &walk->visits[position];
	return NULL;
}

/* Does nothing for a node that has been reached. */
extern void walk_add(Walk *walk, int32 node, int32 depth);

/* Follows edges to nodes of at most that depth. */
extern void walk_spread(Walk *walk, const Graph *graph, int32 max_depth);

/*
 * The nodes of a shortest path, both ends included, or NULL.  Of several, it is
 * the one whose edges come first in "reversed", going back from the goal.
 */
extern int32 *walk_shortest_path(Walk *walk, const Graph *graph, const Graph *reversed, int32 start,
								 int32 goal, int32 *length);

/* By depth, and then by node. */
extern void visits_sort(Visit *visits, int32 count);

#endif
