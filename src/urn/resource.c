/*
 * scheme:service:scope:kind:name, built from any text and taken apart again.
 */
#include "postgres.h"

#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "urn/input.h"
#include "urn/stored.h"

static void
check_scheme(const char *scheme)
{
	if (pg_strcasecmp(scheme, "urn") != 0 && pg_strcasecmp(scheme, "orn") != 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("invalid URN scheme \"%s\"", scheme),
						errhint("The schemes are urn and orn.")));
}

static void
check_service(const char *service)
{
	int length = strlen(service);
	UrnFault fault;

	if (!urn_scan_nid(service, service + length, &fault))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("invalid URN service \"%s\"", service),
						errdetail("The service is the namespace identifier, and %s.",
								  urn_describe_fault(&fault, service, length))));
}

/* Stops early once the URN is too long, which the caller refuses. */
static void
append_segment(StringInfo out, const char *part, bool keep_colons)
{
	appendStringInfoCharMacro(out, ':');
	for (const char *p = pg_server_to_any(part, strlen(part), PG_UTF8);
		 *p != '\0' && out->len <= URN_MAX_LENGTH; p++)
	{
		if (urn_is_unreserved(*p) || (*p == ':' && keep_colons))
			appendStringInfoCharMacro(out, *p);
		else
			appendStringInfo(out, "%%%02X", (unsigned char) *p);
	}
}

Urn *
urn_try_build(const char *scheme, const char *service, const char *scope, const char *kind,
			  const char *name)
{
	StringInfoData out;
	Urn *urn;

	check_scheme(scheme);
	check_service(service);
	initStringInfo(&out);
	appendStringInfo(&out, "%s:%s", scheme, service);
	append_segment(&out, scope, false);
	append_segment(&out, kind, false);
	append_segment(&out, name, true);
	urn = urn_from_string(out.data, out.len, NULL);
	pfree(out.data);
	return urn;
}

Urn *
urn_build(const char *scheme, const char *service, const char *scope, const char *kind,
		  const char *name)
{
	Urn *urn = urn_try_build(scheme, service, scope, kind, name);

	if (urn == NULL)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("URN would be too long"),
						errdetail("A URN cannot be longer than %d bytes, and each byte that is "
								  "percent-encoded takes three.",
								  URN_MAX_LENGTH)));
	return urn;
}

PG_FUNCTION_INFO_V1(urn_make);
Datum
urn_make(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(urn_build(
		text_to_cstring(PG_GETARG_TEXT_PP(4)), text_to_cstring(PG_GETARG_TEXT_PP(0)),
		text_to_cstring(PG_GETARG_TEXT_PP(1)), text_to_cstring(PG_GETARG_TEXT_PP(2)),
		text_to_cstring(PG_GETARG_TEXT_PP(3))));
}
