/*
 * Conversions from older identifiers.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "urn/input.h"
#include "urn/parts.h"
#include "urn/stored.h"

/* What a reader finds in an old identifier.  A part that is NULL or empty makes the value bad. */
typedef struct Resource
{
	const char *scheme;
	const char *service;
	const char *scope;
	const char *kind;
	const char *name;
	bool needs_scope; /* the old form has a host, or no scope at all */
	bool is_encoded;  /* the parts come from a URN, so their escapes stand */
} Resource;

typedef struct Format
{
	const char *name;
	void (*read)(char *value, Resource *resource); /* may write to the value */
	const char *shape;
} Format;

static bool
is_given(const char *part)
{
	return part != NULL && *part != '\0';
}

static bool
holds_tables(const char *service)
{
	static const char *const services[] = {"postgres", "mysql",	   "mariadb",	 "mssql",
										   "oracle",   "redshift", "clickhouse", "snowflake"};

	for (int i = 0; i < lengthof(services); i++)
		if (pg_strcasecmp(service, services[i]) == 0)
			return true;
	return false;
}

/* A dot in the first part would give two different things one name. */
static char *
dotted(const char *first, const char *second)
{
	if (!is_given(first) || !is_given(second) || strchr(first, '.'))
		return NULL;
	return psprintf("%s.%s", first, second);
}

static void
set_bigquery_table(Resource *resource, const char *project, const char *dataset, const char *table)
{
	const char *name = dotted(dataset, table);

	resource->service = "bigquery";
	resource->scope = project;
	resource->kind = "table";
	if (is_given(project) && name != NULL && !strpbrk(name, ":/"))
		resource->name = psprintf("%s:%s", project, name);
}

/* Splits from the right, because a project may be "example.com:project". */
static char *
split_at_last(char *string, const char *separators)
{
	for (char *p = string + strlen(string); p > string; p--)
		if (strchr(separators, p[-1]))
		{
			p[-1] = '\0';
			return p;
		}
	return NULL;
}

static void
read_bigquery(char *value, Resource *resource)
{
	char *kept = value;
	const char *table;

	for (const char *p = value; *p != '\0'; p++)
		if (*p != '`')
			*kept++ = *p;
	*kept = '\0';
	table = split_at_last(value, ".");
	if (strchr(value, '/') == NULL)
		set_bigquery_table(resource, value, split_at_last(value, ".:"), table);
}

static void
read_optimus(char *value, Resource *resource)
{
	char *table = urn_split_at(value, "://");

	if (table != NULL && pg_strcasecmp(value, "bigquery") == 0)
		read_bigquery(table, resource);
}

static void
read_meteor(char *value, Resource *resource)
{
	char *host = urn_split_at(value, "::");
	char *container = urn_split_at(host, "/");
	char *item = urn_split_at(container, "/");

	if (!is_given(host) || !is_given(container) || !is_given(item) || strchr(item, '/'))
		return;
	resource->service = value;
	if (pg_strcasecmp(value, "bigquery") == 0)
		set_bigquery_table(resource, host, container, item);
	else if (pg_strcasecmp(value, "metabase") == 0)
	{
		size_t length = strlen(container);

		resource->kind = pnstrdup(container, length - (container[length - 1] == 's'));
		resource->name = item;
		resource->needs_scope = true;
	}
	else if (holds_tables(value))
	{
		resource->kind = "table";
		resource->name = dotted(container, item);
		resource->needs_scope = true;
	}
}

static void
read_shield(char *value, Resource *resource)
{
	char *namespace_id = urn_split_at(value, "/");
	char *name = urn_split_at(namespace_id, "/");

	if (strcmp(value, "r") == 0)
		*resource = (Resource){"orn", "shield", namespace_id, "r", name};
}

static void
read_guardian(char *value, Resource *resource)
{
	char *name = urn_split_at(value, ":");

	*resource = (Resource){"urn", value, NULL, "resource", name, .needs_scope = true};
}

static void
read_labelled(char *value, Resource *resource)
{
	char *label = urn_split_at(value, ":");
	char *service = urn_split_at(label, ":");
	char *first = urn_split_at(service, ":");
	char *rest = urn_split_at(first, ":");

	if (!is_given(value) || !is_given(label) || first == NULL)
		return;
	*resource = (Resource){"urn", service, dotted(value, label), first, rest};
	if (pg_strcasecmp(service, "bigquery") == 0)
	{
		resource->name = NULL;
		set_bigquery_table(resource, first, rest, urn_split_at(rest, ":"));
	}
	else if (holds_tables(service))
	{
		resource->kind = "table";
		resource->name = rest ? dotted(first, rest) : first;
	}
}

static void
read_odpf(char *value, Resource *resource)
{
	const Urn *urn = urn_from_string(value, (int) strlen(value), NULL);
	char *service;
	char *scope;
	char *kind;

	if (urn == NULL || pg_strncasecmp(value, "urn:odpf:", strlen("urn:odpf:")) != 0 ||
		urn_length(urn) > urn_name_length(urn))
		return;
	service = value + strlen("urn:odpf:");
	scope = urn_split_at(service, ":");
	kind = urn_split_at(scope, ":");
	*resource =
		(Resource){"orn", service, scope, kind, urn_split_at(kind, ":"), .is_encoded = true};
}

static const Format formats[] = {
	{"bigquery", read_bigquery, "project.dataset.table"},
	{"guardian", read_guardian, "service:id"},
	{"labelled", read_labelled,
	 "organization:label:service: and then kind:name, a SQL database's table, or BigQuery's "
	 "project:dataset:table"},
	{"meteor", read_meteor,
	 "bigquery::project/dataset/table, metabase::host/kinds/id or, for a SQL database, "
	 "service::host/database/table"},
	{"odpf", read_odpf, "urn:odpf:service:scope:kind:name"},
	{"optimus", read_optimus, "bigquery://project:dataset.table"},
	{"shield", read_shield, "r/namespace/name"},
};

static const Format *
format_named(const char *name)
{
	for (int i = 0; i < lengthof(formats); i++)
		if (pg_strcasecmp(name, formats[i].name) == 0)
			return &formats[i];
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("unknown identifier format \"%s\"", name),
					errhint("The formats are bigquery, guardian, labelled, meteor, odpf, optimus "
							"and shield.")));
}

static bool
is_complete(const Resource *resource)
{
	UrnFault fault;

	return is_given(resource->service) && is_given(resource->kind) && is_given(resource->name) &&
		   (resource->needs_scope || is_given(resource->scope)) &&
		   urn_scan_nid(resource->service, resource->service + strlen(resource->service), &fault);
}

/* Returns NULL if the URN would be too long. */
static Urn *
build(const Resource *resource, const char *scope)
{
	char *string;

	if (!resource->is_encoded)
		return urn_try_build(resource->scheme, resource->service, scope ? scope : resource->scope,
							 resource->kind, resource->name);
	string = psprintf("%s:%s:%s:%s:%s", resource->scheme, resource->service,
					  scope ? urn_encode(scope, false) : resource->scope, resource->kind,
					  resource->name);
	return urn_from_string(string, (int) strlen(string), NULL);
}

/* Returns NULL for a bad value, and says whether its length is why.  Bad arguments always raise. */
static Urn *
convert(const text *value, const Format *format, const char *scope, bool *is_too_long)
{
	const char *start = VARDATA_ANY(value);
	const char *end = start + VARSIZE_ANY_EXHDR(value);
	Resource resource = {.scheme = "urn"};

	urn_trim(&start, &end);
	*is_too_long = end - start > URN_MAX_LENGTH;
	if (!*is_too_long)
		format->read(pnstrdup(start, end - start), &resource);
	if (!is_complete(&resource))
		return NULL;
	if (scope == NULL ? resource.needs_scope : *scope == '\0')
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("a scope is needed to convert \"%s\"", text_to_cstring(value)),
						errdetail("A URN holds a label for the installation, never a host."),
						errhint("Pass one as the argument \"scope\".")));
	*is_too_long = true;
	return build(&resource, scope);
}

static char *
optional_string(FunctionCallInfo fcinfo, int position)
{
	return PG_ARGISNULL(position) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(position));
}

PG_FUNCTION_INFO_V1(urn_convert);
Datum
urn_convert(PG_FUNCTION_ARGS)
{
	const Format *format;
	Urn *urn;
	bool is_too_long;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		PG_RETURN_NULL();
	format = format_named(optional_string(fcinfo, 1));
	urn = convert(PG_GETARG_TEXT_PP(0), format, optional_string(fcinfo, 2), &is_too_long);
	if (urn == NULL && is_too_long)
		urn_report_too_long();
	if (urn == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				 errmsg("invalid %s identifier: \"%s\"", format->name, optional_string(fcinfo, 0)),
				 errdetail("The form is %s.", format->shape)));
	PG_RETURN_POINTER(urn);
}

PG_FUNCTION_INFO_V1(urn_try);
Datum
urn_try(PG_FUNCTION_ARGS)
{
	const text *value;
	Urn *urn;
	bool is_too_long;

	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	value = PG_GETARG_TEXT_PP(0);
	if (PG_ARGISNULL(1))
		urn = urn_from_string(VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value), NULL);
	else
		urn = convert(value, format_named(optional_string(fcinfo, 1)), optional_string(fcinfo, 2),
					  &is_too_long);
	if (urn == NULL)
		PG_RETURN_NULL();
	PG_RETURN_POINTER(urn);
}
