/*
 * Full names are found by binary search, and bare ones through a hash table.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "catalog/lookup.h"
#include "catalog/names.h"
#include "common/suggest.h"

#define MAX_NAMESAKES_SHOWN 20

/* Chained, since projects may share a name.  Each chain is in ascending order. */
typedef struct BareNames
{
	uint32 bucket_count;
	int32 *first; /* by bucket */
	int32 *next;  /* by node */
} BareNames;

static const char *
bare_name(const JobGraph *graph, int32 node)
{
	return strchr(job_name(graph, node), '/') + 1;
}

static int32 *
bucket_of(const BareNames *index, const char *name)
{
	uint32 hash = hash_bytes((const unsigned char *) name, (int) strlen(name));

	return &index->first[hash & (index->bucket_count - 1)];
}

BareNames *
bare_names_index(const JobGraph *graph)
{
	BareNames *index = palloc(sizeof(BareNames));

	index->bucket_count = pg_nextpower2_32(graph->job_count + 1);
	index->first = palloc(index->bucket_count * sizeof(int32));
	index->next = palloc(graph->job_count * sizeof(int32));
	for (uint32 bucket = 0; bucket < index->bucket_count; bucket++)
		index->first[bucket] = NO_NODE;
	for (int32 node = graph->job_count - 1; node >= 0; node--)
	{
		int32 *first = bucket_of(index, bare_name(graph, node));

		CHECK_FOR_INTERRUPTS();
		index->next[node] = *first;
		*first = node;
	}
	return index;
}

/* The next job with the bare name after the given one, or the first after NO_NODE. */
static int32
next_namesake(const JobGraph *graph, const char *name, int32 after)
{
	const BareNames *index = graph->bare_names;
	int32 node = after == NO_NODE ? *bucket_of(index, name) : index->next[after];

	while (node != NO_NODE && strcmp(bare_name(graph, node), name) != 0)
		node = index->next[node];
	return node;
}

int32
job_first_from(const JobGraph *graph, const char *string)
{
	int32 low = 0;
	int32 high = graph->job_count;

	while (low < high)
	{
		int32 middle = low + (high - low) / 2;

		if (strcmp(job_name(graph, middle), string) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The job of that bare name in another project, or else the nearest spelling, or NULL. */
static const char *
likely_meant(const JobGraph *graph, const char *name)
{
	const char *slash = strchr(name, '/');
	int32 namesake = slash != NULL ? next_namesake(graph, slash + 1, NO_NODE) : NO_NODE;
	Suggestion nearest = suggestion_begin(name);
	const char *meant = NULL;

	for (int32 node = 0; node < graph->job_count; node++)
	{
		const char *candidate = slash != NULL ? job_name(graph, node) : bare_name(graph, node);

		CHECK_FOR_INTERRUPTS();
		if (namesake != NO_NODE && strcmp(bare_name(graph, node), slash + 1) != 0)
			continue;
		suggestion_consider(&nearest, candidate);
		if (nearest.best == candidate || node == namesake)
			meant = job_name(graph, node);
	}
	return meant;
}

static void
report_unknown(const JobGraph *graph, const char *name)
{
	const char *meant = likely_meant(graph, name);

	ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
					errmsg("job \"%.*s\" does not exist",
						   pg_mbcliplen(name, (int) strlen(name), 2 * NAME_MAX_BYTES + 1), name),
					meant != NULL ? errhint("Perhaps you meant \"%s\".", meant) : 0));
}

static void
report_ambiguous(const JobGraph *graph, const char *name)
{
	int32 node = next_namesake(graph, name, NO_NODE);
	StringInfo names = makeStringInfo();

	for (int shown = 0; shown < MAX_NAMESAKES_SHOWN && node != NO_NODE; shown++)
	{
		appendStringInfo(names, "%s\"%s\"", shown > 0 ? ", " : "", job_name(graph, node));
		node = next_namesake(graph, name, node);
	}
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("job name \"%s\" is ambiguous", name),
			 errdetail("It could mean %s%s.", names->data, node != NO_NODE ? " and others" : ""),
			 errhint("Write it as project/name.")));
}

int32
job_find(const JobGraph *graph, const char *name)
{
	int32 node;

	if (strchr(name, '/') != NULL)
	{
		node = job_first_from(graph, name);
		if (node == graph->job_count || strcmp(job_name(graph, node), name) != 0)
			report_unknown(graph, name);
		return node;
	}

	node = next_namesake(graph, name, NO_NODE);
	if (node == NO_NODE)
		report_unknown(graph, name);
	else if (next_namesake(graph, name, node) != NO_NODE)
		report_ambiguous(graph, name);
	return node;
}
