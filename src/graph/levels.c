/*
 * Longest paths by Kahn's algorithm: a node is taken once every edge into it has been.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "graph/graph.h"

int32 *
graph_levels(const Graph *graph)
{
	int32 *levels = palloc0(graph->node_count * sizeof(int32));
	int32 *waits_for = palloc0(graph->node_count * sizeof(int32));
	int32 *queue = palloc(graph->node_count * sizeof(int32));
	int32 queued = 0;

	for (int32 i = 0; i < graph->first[graph->node_count]; i++)
		waits_for[graph->targets[i]]++;
	for (int32 node = 0; node < graph->node_count; node++)
	{
		if (waits_for[node] == 0)
			queue[queued++] = node;
	}

	/* The queue is in order of level, so the last edge into a node is from the highest. */
	for (int32 taken = 0; taken < queued; taken++)
	{
		int32 node = queue[taken];

		CHECK_FOR_INTERRUPTS();
		for (int32 i = graph->first[node]; i < graph->first[node + 1]; i++)
		{
			int32 target = graph->targets[i];

			if (--waits_for[target] == 0)
			{
				levels[target] = levels[node] + 1;
				queue[queued++] = target;
			}
		}
	}
	pfree(waits_for);
	pfree(queue);
	if (queued == graph->node_count)
		return levels;
	pfree(levels);
	return NULL;
}
