/*
 * Hash maps of the jobs and URNs that a deploy touches, filled from the tables
 * on demand.  So the work of a deploy follows its size, not the catalog's.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "catalog/tables.h"
#include "deploy/id_map.h"
#include "deploy/ids.h"
#include "deploy/overlay.h"

typedef struct NameSlot
{
	const char *name;
	Job *job;
	uint32 hash;
	char status;
} NameSlot;

#define SH_PREFIX names
#define SH_ELEMENT_TYPE NameSlot
#define SH_KEY_TYPE const char *
#define SH_KEY name
#define SH_HASH_KEY(table, key) hash_bytes((const unsigned char *) (key), (int) strlen(key))
#define SH_EQUAL(table, a, b) (strcmp(a, b) == 0)
#define SH_STORE_HASH
#define SH_GET_HASH(table, slot) ((slot)->hash)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

typedef struct UrnSlot
{
	const Urn *urn;
	Resource *resource;
	uint32 hash;
	char status;
} UrnSlot;

#define SH_PREFIX urns
#define SH_ELEMENT_TYPE UrnSlot
#define SH_KEY_TYPE const Urn *
#define SH_KEY urn
#define SH_HASH_KEY(table, key) urn_hash_value(key)
#define SH_EQUAL(table, a, b) (urn_compare(a, b) == 0)
#define SH_STORE_HASH
#define SH_GET_HASH(table, slot) ((slot)->hash)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

typedef struct Overlay
{
	names_hash *jobs_by_name;
	IdMap jobs_by_id;
	urns_hash *resources;
	TableScan *scans[LOOKUP_COUNT];
	int32 last_job_id;
	int32 last_resource_id;
	bool is_empty[LOOKUP_COUNT];
} Overlay;

static const struct
{
	const char *table;
	const char *index;
} lookups[LOOKUP_COUNT] = {
	[LOOKUP_JOB_BY_ID] = {"job", "job_pkey"},
	[LOOKUP_JOB_BY_NAME] = {"job", "job_name_key"},
	[LOOKUP_NODE] = {"node", "node_pkey"},
	[LOOKUP_UNRESOLVED] = {"unresolved", "unresolved_pkey"},
	[LOOKUP_RESOURCE_BY_ID] = {"resource", "resource_pkey"},
	[LOOKUP_RESOURCE_BY_URN] = {"resource", "resource_urn_key"},
	[LOOKUP_RESOURCE_BY_PROJECT] = {"resource", "resource_project_idx"},
	[LOOKUP_WRITER] = {"writer", "writer_pkey"},
	[LOOKUP_READER] = {"reader", "reader_pkey"},
	[LOOKUP_VIEW_SOURCE] = {"view_source", "view_source_pkey"},
	[LOOKUP_DEPENDENT] = {"dependent", "dependent_pkey"},
};

TableScan *
overlay_scan(Deploy *deploy, Lookup lookup)
{
	TableScan **scan = &deploy->overlay->scans[lookup];

	if (*scan == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(deploy->context);

		*scan = scan_open(lookups[lookup].table, lookups[lookup].index, deploy->snapshot);
		scan_seek_last(*scan);
		deploy->overlay->is_empty[lookup] = !scan_next(*scan);
		MemoryContextSwitchTo(caller);
	}
	return *scan;
}

/* Several tables are often empty, and a large deploy would ask each a great many times. */
TableScan *
overlay_find(Deploy *deploy, Lookup lookup, Datum key)
{
	TableScan *scan = overlay_scan(deploy, lookup);

	return !deploy->overlay->is_empty[lookup] && scan_find(scan, key) ? scan : NULL;
}

static int32
last_id(Deploy *deploy, Lookup lookup, int column)
{
	TableScan *scan = overlay_scan(deploy, lookup);

	scan_seek_last(scan);
	return scan_next(scan) ? Max(DatumGetInt32(scan->values[column]), NO_ID) : NO_ID;
}

void
overlay_open(Deploy *deploy)
{
	Overlay *overlay = deploy->overlay = palloc0(sizeof(Overlay));

	overlay->jobs_by_name = names_create(deploy->context, deploy->expected_jobs, NULL);
	overlay->jobs_by_id.context = deploy->context;
	overlay->resources = urns_create(deploy->context, 0, NULL);
	overlay->last_job_id = last_id(deploy, LOOKUP_JOB_BY_ID, JOB_ID);
	overlay->last_resource_id = last_id(deploy, LOOKUP_RESOURCE_BY_ID, RESOURCE_ID);
}

void
overlay_close(Deploy *deploy)
{
	for (int lookup = 0; lookup < LOOKUP_COUNT; lookup++)
	{
		if (deploy->overlay->scans[lookup] != NULL)
			scan_close(deploy->overlay->scans[lookup]);
	}
}

static TableScan *
require_row(Deploy *deploy, Lookup lookup, int32 id)
{
	TableScan *scan = overlay_find(deploy, lookup, Int32GetDatum(id));

	if (scan == NULL)
		ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
						errmsg("table idem.%s lacks the row %d, to which another refers",
							   lookups[lookup].table, id),
						errhint("idem.verify() lists what is wrong.")));
	return scan;
}

static int32
next_id(int32 *last)
{
	if (*last == PG_INT32_MAX)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("idem has run out of ids")));
	return ++*last;
}

List *
stored_link_owners(Deploy *deploy, Lookup lookup, const struct varlena *key)
{
	TableScan *scan = overlay_find(deploy, lookup, PointerGetDatum(key));
	List *owners = NIL;

	for (bool more = scan != NULL; more; more = scan_next(scan))
		owners = lappend_int(owners, DatumGetInt32(scan->values[LINK_OWNER]));
	return owners;
}

static Job *
enter_job(Deploy *deploy, const char *name, bool *found)
{
	NameSlot *slot = names_insert(deploy->overlay->jobs_by_name, name, found);

	if (!*found)
	{
		size_t size = strlen(name) + 1;

		slot->job = MemoryContextAllocZero(deploy->context, sizeof(Job) + size);
		slot->name = slot->job->name = memcpy(slot->job + 1, name, size);
	}
	return slot->job;
}

static void
set_job_id(Deploy *deploy, Job *job, int32 id)
{
	job->id = id;
	id_map_set(&deploy->overlay->jobs_by_id, id, (uintptr_t) job);
}

static void
attach_job_row(Deploy *deploy, Job *job, const TableScan *row)
{
	job->is_stored = true;
	set_job_id(deploy, job, DatumGetInt32(row->values[JOB_ID]));
}

Job *
job_by_name(Deploy *deploy, const char *name)
{
	bool found;
	Job *job = enter_job(deploy, name, &found);
	const char *slash = strchr(name, '/');

	if (!found && slash != NULL)
	{
		TableScan *scan = overlay_scan(deploy, LOOKUP_JOB_BY_NAME);
		text *project = cstring_to_text_with_len(name, (int) (slash - name));
		text *short_name = cstring_to_text(slash + 1);

		scan_seek(scan, (Datum[]){PointerGetDatum(project), PointerGetDatum(short_name)}, 2);
		if (scan_next(scan))
			attach_job_row(deploy, job, scan);
		pfree(project);
		pfree(short_name);
	}
	return job;
}

Job *
job_with_row(Deploy *deploy, const char *name, const TableScan *row)
{
	bool found;
	Job *job = enter_job(deploy, name, &found);

	if (!found && row != NULL)
		attach_job_row(deploy, job, row);
	return job;
}

Job *
job_if_touched(Deploy *deploy, int32 id)
{
	return (Job *) id_map_get(&deploy->overlay->jobs_by_id, id);
}

Job *
job_from_row(Deploy *deploy, const TableScan *row)
{
	Job *job = job_if_touched(deploy, DatumGetInt32(row->values[JOB_ID]));

	if (job == NULL)
	{
		char *name = psprintf("%s/%s", TextDatumGetCString(row->values[JOB_PROJECT]),
							  TextDatumGetCString(row->values[JOB_NAME]));
		job = job_with_row(deploy, name, row);
		pfree(name);
	}
	return job;
}

Job *
job_by_id(Deploy *deploy, int32 id)
{
	Job *job = job_if_touched(deploy, id);

	return job != NULL ? job : job_from_row(deploy, require_row(deploy, LOOKUP_JOB_BY_ID, id));
}

void
job_assign_id(Deploy *deploy, Job *job)
{
	set_job_id(deploy, job, next_id(&deploy->overlay->last_job_id));
}

const char *
job_short_name(const Job *job)
{
	return strchr(job->name, '/') + 1;
}

const JobEntry *
job_stored(Deploy *deploy, Job *job)
{
	if (job->is_stored && job->stored == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(deploy->loading);
		JobEntry entry = job_entry_from_row(require_row(deploy, LOOKUP_JOB_BY_ID, job->id));

		job->stored = job_entry_copy(&entry, deploy->context);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(deploy->loading);
	}
	return job->stored;
}

const JobEntry *
job_final(Deploy *deploy, Job *job)
{
	return takes_effect(&job->proposal) ? job->proposed : job_stored(deploy, job);
}

bool
job_remains(const Job *job)
{
	return takes_effect(&job->proposal) ? job->proposal.intent == INTENT_PUT : job->is_stored;
}

bool
stored_job_is_replaced(Deploy *deploy, int32 id)
{
	Job *job = job_if_touched(deploy, id);

	return job != NULL && takes_effect(&job->proposal);
}

void
load_stored_trouble(Deploy *deploy, int32 id, Links *links)
{
	TableScan *scan = overlay_find(deploy, LOOKUP_UNRESOLVED, Int32GetDatum(id));

	if (scan == NULL)
		return;
	links->trouble.problem =
		problem_from_name(TextDatumGetCString(scan->values[UNRESOLVED_PROBLEM]));
	links->trouble.detail = TextDatumGetCString(scan->values[UNRESOLVED_DETAIL]);
	links->since = DatumGetTimestampTz(scan->values[UNRESOLVED_SINCE]);
	links->withholds_edges = DatumGetBool(scan->values[UNRESOLVED_WITHHOLDS_EDGES]);
}

const Links *
job_stored_links(Deploy *deploy, Job *job)
{
	if (job->is_stored && job->stored_links == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(deploy->context);
		TableScan *node = require_row(deploy, LOOKUP_NODE, job->id);
		Links *links = job->stored_links = palloc0(sizeof(Links));

		links->upstreams = ids_from_column(node->values[NODE_UPSTREAMS]);
		links->static_upstreams = ids_from_column(node->values[NODE_STATIC_UPSTREAMS]);
		links->has_resolved = DatumGetBool(node->values[NODE_HAS_RESOLVED]);
		load_stored_trouble(deploy, job->id, links);
		MemoryContextSwitchTo(caller);
	}
	return job->stored_links;
}

Resource *
resource_by_urn(Deploy *deploy, const Urn *urn)
{
	bool found;
	UrnSlot *slot = urns_insert(deploy->overlay->resources, urn, &found);

	if (!found)
	{
		/* One allocation, so that comparing the key brings the struct into the cache. */
		slot->resource =
			MemoryContextAllocZero(deploy->context, sizeof(Resource) + VARSIZE_ANY(urn));
		slot->urn = slot->resource->urn = memcpy(slot->resource + 1, urn, VARSIZE_ANY(urn));
	}
	return slot->resource;
}

static void
attach_resource_row(Deploy *deploy, Resource *resource, const TableScan *row)
{
	MemoryContext caller = MemoryContextSwitchTo(deploy->loading);
	ResourceEntry entry = resource_entry_from_row(row);

	resource->entry_is_loaded = true;
	resource->declared = MemoryContextAllocZero(deploy->context, sizeof(Declared));
	resource->declared->id = DatumGetInt32(row->values[RESOURCE_ID]);
	resource->declared->stored = resource_entry_copy(&entry, deploy->context);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(deploy->loading);
}

Resource *
resource_from_row(Deploy *deploy, const TableScan *row)
{
	Resource *resource = resource_by_urn(deploy, DatumGetUrn(row->values[RESOURCE_URN]));

	if (!resource->entry_is_loaded)
		attach_resource_row(deploy, resource, row);
	return resource;
}

Resource *
resource_by_id(Deploy *deploy, int32 id)
{
	return resource_from_row(deploy, require_row(deploy, LOOKUP_RESOURCE_BY_ID, id));
}

static void
load_resource_entry(Deploy *deploy, Resource *resource)
{
	if (!resource->entry_is_loaded)
	{
		TableScan *scan =
			overlay_find(deploy, LOOKUP_RESOURCE_BY_URN, PointerGetDatum(resource->urn));

		if (scan != NULL)
			attach_resource_row(deploy, resource, scan);
	}
	resource->entry_is_loaded = true;
}

Declared *
resource_declared(Deploy *deploy, Resource *resource)
{
	load_resource_entry(deploy, resource);
	if (resource->declared == NULL)
		resource->declared = MemoryContextAllocZero(deploy->context, sizeof(Declared));
	return resource->declared;
}

void
resource_assign_id(Deploy *deploy, Resource *resource)
{
	resource->declared->id = next_id(&deploy->overlay->last_resource_id);
}

const ResourceEntry *
resource_final(Deploy *deploy, Resource *resource)
{
	load_resource_entry(deploy, resource);
	if (resource->declared == NULL)
		return NULL;
	return takes_effect(&resource->declared->proposal) ? resource->declared->proposed
													   : resource->declared->stored;
}

bool
resource_is_view(Deploy *deploy, Resource *resource)
{
	const ResourceEntry *entry = resource_final(deploy, resource);

	return entry != NULL && set_size(entry->sources) > 0;
}

int32
resource_stored_writer(Deploy *deploy, Resource *resource)
{
	if (!resource->writer_is_loaded)
	{
		TableScan *scan = overlay_find(deploy, LOOKUP_WRITER, PointerGetDatum(resource->urn));

		if (scan != NULL)
			resource->stored_writer = DatumGetInt32(scan->values[LINK_OWNER]);
		resource->writer_is_loaded = true;
	}
	return resource->stored_writer;
}

int32
resource_final_writer(Deploy *deploy, Resource *resource)
{
	int32 stored;

	if (resource->accepted_writer != NO_ID)
		return resource->accepted_writer;
	stored = resource_stored_writer(deploy, resource);
	return stored == NO_ID || stored_job_is_replaced(deploy, stored) ? NO_ID : stored;
}
