/*
 * Reads idem.node into arrays.  Rows that no deploy would have written, as after
 * half a restore, are an error here, so that what reads the arrays can trust them.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "catalog/load.h"
#include "catalog/lookup.h"
#include "catalog/tables.h"
#include "common/dictionary.h"
#include "common/table.h"

#define FIRST_CAPACITY 64

typedef struct JobIdEntry
{
	int32 id;
	int32 node;
	char status;
} JobIdEntry;

#define SH_PREFIX job_id
#define SH_ELEMENT_TYPE JobIdEntry
#define SH_KEY_TYPE int32
#define SH_KEY id
#define SH_HASH_KEY(table, key) murmurhash32((uint32) (key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

typedef struct NodeRow
{
	int64 revision;
	int32 job_id;
	bool has_resolved;
} NodeRow;

/* The table, in the order that it was read in. */
typedef struct NodeRows
{
	int32 count;
	int32 capacity;
	NodeRow *rows;
	text **names;
	Size name_bytes;
	EdgeList edges; /* from a row to its upstream's job id */
} NodeRows;

void
job_graph_corrupt(const char *detail)
{
	ereport(ERROR,
			(errcode(ERRCODE_DATA_CORRUPTED), errmsg("the stored job graph is inconsistent"),
			 errdetail_internal("%s", detail),
			 errhint("A restore may be incomplete, or idem's tables were changed by hand.")));
}

int32
job_graph_node(const JobGraph *graph, int32 job_id)
{
	JobIdEntry *entry = job_id_lookup(graph->node_by_id, job_id);

	if (entry != NULL)
		return entry->node;
	job_graph_corrupt(psprintf("There is no job with the id %d.", job_id));
	pg_unreachable();
}

static Size
packed_size(const text *name)
{
	return INTALIGN(VARSIZE(name) + 1);
}

static text *
read_name(Datum column)
{
	text *stored = DatumGetTextPP(column);
	text *name = word_make(CurrentMemoryContext, VARDATA_ANY(stored), VARSIZE_ANY_EXHDR(stored));

	if (strchr(VARDATA(name), '/') == NULL)
		job_graph_corrupt(psprintf("Job \"%s\" has no project.", VARDATA(name)));
	return name;
}

static void
read_upstreams(NodeRows *table, int32 row, Datum column)
{
	ArrayType *array = DatumGetArrayTypeP(column);
	const int32 *ids = (const int32 *) ARR_DATA_PTR(array);
	int count = ARR_NDIM(array) > 0 ? ARR_DIMS(array)[0] : 0;

	if (ARR_NDIM(array) > 1 || array_contains_nulls(array))
		job_graph_corrupt(psprintf("The upstreams of job \"%s\" are not a list of ids.",
								   VARDATA(table->names[row])));
	for (int i = 0; i < count; i++)
		edge_list_add(&table->edges, row, ids[i]);
	if (PointerGetDatum(array) != column)
		pfree(array);
}

static void
read_row(NodeRows *table, const Datum *values)
{
	int32 row = table->count++;

	graph_check_node_count(table->count);
	if (row == table->capacity)
	{
		table->capacity *= 2;
		table->rows = repalloc(table->rows, table->capacity * sizeof(NodeRow));
		table->names = repalloc(table->names, table->capacity * sizeof(text *));
	}
	table->rows[row] = (NodeRow){.revision = DatumGetInt64(values[NODE_REVISION]),
								 .job_id = DatumGetInt32(values[NODE_JOB]),
								 .has_resolved = DatumGetBool(values[NODE_HAS_RESOLVED])};
	table->names[row] = read_name(values[NODE_NAME]);
	table->name_bytes += packed_size(table->names[row]);
	read_upstreams(table, row, values[NODE_UPSTREAMS]);
}

static NodeRows
read_table(Snapshot snapshot)
{
	NodeRows table = {.capacity = FIRST_CAPACITY,
					  .rows = palloc(FIRST_CAPACITY * sizeof(NodeRow)),
					  .names = palloc(FIRST_CAPACITY * sizeof(text *))};
	TableScan *scan = scan_open("node", NULL, snapshot);

	while (scan_next(scan))
		read_row(&table, scan->values);
	scan_close(scan);
	return table;
}

static JobGraph *
allocate_graph(int32 count)
{
	JobGraph *graph = palloc(sizeof(JobGraph));

	*graph = (JobGraph){.job_count = count,
						.names = palloc(count * sizeof(text *)),
						.job_ids = palloc(count * sizeof(int32)),
						.changed_in = palloc(count * sizeof(int64)),
						.has_resolved = palloc(count * sizeof(bool)),
						.node_by_id = job_id_create(CurrentMemoryContext, count, NULL),
						.walk_positions = palloc0(count * sizeof(int32)),
						.context = CurrentMemoryContext};
	return graph;
}

/* Makes a node of each row, in the order of their names, and returns each row's node. */
static int32 *
place_jobs(JobGraph *graph, const NodeRows *table)
{
	int32 *order = words_order(table->names, table->count);
	int32 *nodes = palloc(table->count * sizeof(int32));
	char *packed = MemoryContextAllocHuge(graph->context, table->name_bytes);

	for (int32 node = 0; node < table->count; node++)
	{
		const NodeRow *row = &table->rows[order[node]];
		const text *name = table->names[order[node]];
		bool found;

		CHECK_FOR_INTERRUPTS();
		nodes[order[node]] = node;
		graph->names[node] = memcpy(packed, name, VARSIZE(name) + 1);
		packed += packed_size(name);
		graph->job_ids[node] = row->job_id;
		graph->changed_in[node] = row->revision;
		graph->has_resolved[node] = row->has_resolved;
		job_id_insert(graph->node_by_id, row->job_id, &found)->node = node;
	}
	return nodes;
}

static Graph *
link_to_upstreams(const JobGraph *graph, EdgeList *list, const int32 *nodes)
{
	for (int32 i = 0; i < list->count; i++)
	{
		Edge *edge = &list->edges[i];

		CHECK_FOR_INTERRUPTS();
		*edge = (Edge){nodes[edge->from], job_graph_node(graph, edge->to)};
	}
	return graph_from_edges(graph->job_count, list->edges, list->count);
}

/* Reversing twice sorts the edges, so that no answer depends on job ids or the order of rows. */
static void
derive_from_edges(JobGraph *graph, const Graph *unsorted_upstream)
{
	int32 length;

	graph->downstream = graph_reverse(unsorted_upstream);
	graph->upstream = graph_reverse(graph->downstream);
	graph->levels = graph_levels(graph->downstream);
	if (graph->levels == NULL)
		job_graph_corrupt(psprintf("Job \"%s\" depends on itself.",
								   job_name(graph, graph_cycle(graph->downstream, &length)[0])));
}

JobGraph *
job_graph_load(Snapshot snapshot)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext kept = AllocSetContextCreate(caller, "idem job graph", ALLOCSET_DEFAULT_SIZES);
	MemoryContext scratch = AllocSetContextCreate(caller, "idem loading", ALLOCSET_DEFAULT_SIZES);
	NodeRows table;
	JobGraph *graph;
	Graph *upstream;

	MemoryContextSwitchTo(scratch);
	table = read_table(snapshot);
	MemoryContextSwitchTo(kept);
	graph = allocate_graph(table.count);
	MemoryContextSwitchTo(scratch);
	upstream = link_to_upstreams(graph, &table.edges, place_jobs(graph, &table));
	MemoryContextSwitchTo(kept);
	derive_from_edges(graph, upstream);
	graph->bare_names = bare_names_index(graph);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return graph;
}
