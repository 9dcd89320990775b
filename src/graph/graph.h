/*
 * Directed graphs on the nodes 0 to node_count - 1.  Nothing here recurses, and
 * every long loop can be cancelled.  Results are in the current memory context.
 */
#ifndef IDEM_GRAPH_H
#define IDEM_GRAPH_H

/* The edges from a node lead to targets[first[node]] up to targets[first[node + 1]]. */
typedef struct Graph
{
	int32 node_count;
	int32 *first;
	int32 *targets;
} Graph;

typedef struct Edge
{
	int32 from;
	int32 to;
} Edge;

/* Each node's edges keep the order that they are given in. */
extern Graph *graph_from_edges(int32 node_count, const Edge *edges, int32 edge_count);

/* For each node a number below node_count, shared by just the nodes of its strongly connected component. */
extern int32 *graph_components(const Graph *graph);

#endif
