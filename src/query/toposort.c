/*
 * idem.toposort(): levels for a graph in the caller's own tables.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "common/compat.h"
#include "common/errors.h"
#include "common/results.h"
#include "graph/walk.h"
#include "query/edge_query.h"

#define MAX_NODES_SHOWN 20
#define MAX_BYTES_SHOWN 255

/* Numbers the nodes in the order of their names, which is also the order of the result. */
static Graph *
graph_by_name(NamedEdges *edges, text **names)
{
	int32 count = edges->nodes->count;
	int32 *order = words_order(edges->nodes->words, count);
	int32 *ranks = palloc(count * sizeof(int32));

	for (int32 rank = 0; rank < count; rank++)
	{
		ranks[order[rank]] = rank;
		names[rank] = edges->nodes->words[order[rank]];
	}
	for (int32 i = 0; i < edges->list.count; i++)
	{
		Edge *edge = &edges->list.edges[i];

		*edge = (Edge){ranks[edge->from], ranks[edge->to]};
	}
	return graph_from_edges(count, edges->list.edges, edges->list.count);
}

static void
append_name(StringInfo out, const text *name)
{
	appendBinaryStringInfo(out, VARDATA(name),
						   pg_mbcliplen(VARDATA(name), VARSIZE_ANY_EXHDR(name), MAX_BYTES_SHOWN));
}

static void
report_cycle(const Graph *graph, text *const *names)
{
	StringInfo shown = makeStringInfo();
	int32 length;
	int32 *cycle = graph_cycle(graph, &length);

	for (int32 i = 0; i < Min(length, MAX_NODES_SHOWN); i++)
	{
		append_name(shown, names[cycle[i]]);
		appendStringInfoString(shown, " -> ");
	}
	if (length > MAX_NODES_SHOWN)
		appendStringInfo(shown, "(%d more) -> ", length - MAX_NODES_SHOWN);
	append_name(shown, names[cycle[0]]);
	ereport(ERROR, (errcode(ERRCODE_IDEM_CYCLE), errmsg("edges form a cycle"),
					errdetail("The cycle is %s.", shown->data)));
}

PG_FUNCTION_INFO_V1(idem_toposort);
Datum
idem_toposort(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *results = results_begin(fcinfo);
	NamedEdges edges = edge_query_run(TextDatumGetCString(PG_GETARG_DATUM(0)));
	int32 count = edges.nodes->count;
	text **names = palloc(count * sizeof(text *));
	Graph *graph = graph_by_name(&edges, names);
	int32 *levels = graph_levels(graph);
	Visit *by_level = palloc(count * sizeof(Visit));

	if (levels == NULL)
	{
		report_cycle(graph, names);
		pg_unreachable();
	}
	for (int32 node = 0; node < count; node++)
		by_level[node] = (Visit){node, levels[node]};
	visits_sort(by_level, count);
	for (int32 i = 0; i < count; i++)
	{
		Visit visit = by_level[i];

		results_add(results,
					(Datum[]){PointerGetDatum(names[visit.node]), Int32GetDatum(visit.depth)},
					NULL);
	}
	return (Datum) 0;
}
