/*
 * Writes a jsonb value in the canonical form of digest.h, and hashes it.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/fmgrprotos.h"
#include "utils/json.h"

#include "common/digest.h"

static void append_value(StringInfo out, JsonbValue *value);

char *
digest_utf8(char *string, int *length)
{
	char *converted;

	/* SQL_ASCII does not say what its bytes mean, so they stand for themselves. */
	if (GetDatabaseEncoding() == PG_SQL_ASCII)
		return string;

	converted = pg_server_to_any(string, *length, PG_UTF8);
	if (converted != string)
		*length = (int) strlen(converted);
	return converted;
}

static void
convert_string(JsonbValue *string)
{
	string->val.string.val = digest_utf8(string->val.string.val, &string->val.string.len);
}

static void
append_string(StringInfo out, const JsonbValue *string)
{
	char *terminated = pnstrdup(string->val.string.val, string->val.string.len);

	escape_json(out, terminated);
	pfree(terminated);
}

static void
append_number(StringInfo out, Numeric number)
{
	char *digits = numeric_normalize(number);

	appendStringInfoString(out, digits);
	pfree(digits);
}

static int
compare_names(const void *a, const void *b)
{
	const JsonbValue *left = &((const JsonbPair *) a)->key;
	const JsonbValue *right = &((const JsonbPair *) b)->key;
	int order = memcmp(left->val.string.val, right->val.string.val,
					   Min(left->val.string.len, right->val.string.len));

	return order != 0 ? order : left->val.string.len - right->val.string.len;
}

/* jsonb's own order of fields depends on the database's encoding, hence the sort. */
static void
append_fields(StringInfo out, JsonbPair *fields, int count)
{
	for (int i = 0; i < count; i++)
		convert_string(&fields[i].key);
	qsort(fields, count, sizeof(JsonbPair), compare_names);

	appendStringInfoChar(out, '{');
	for (int i = 0; i < count; i++)
	{
		if (i > 0)
			appendStringInfoChar(out, ',');
		append_string(out, &fields[i].key);
		appendStringInfoChar(out, ':');
		append_value(out, &fields[i].value);
	}
	appendStringInfoChar(out, '}');
}

static void
append_object(StringInfo out, JsonbContainer *object)
{
	JsonbPair *fields =
		palloc_extended(JsonContainerSize(object) * sizeof(JsonbPair), MCXT_ALLOC_HUGE);
	JsonbIterator *iterator = JsonbIteratorInit(object);
	JsonbIteratorToken token;
	JsonbValue item;
	int count = 0;

	while ((token = JsonbIteratorNext(&iterator, &item, true)) != WJB_DONE)
	{
		if (token == WJB_KEY)
			fields[count].key = item;
		else if (token == WJB_VALUE)
			fields[count++].value = item;
	}
	append_fields(out, fields, count);
	pfree(fields);
}

static void
append_array(StringInfo out, JsonbContainer *array)
{
	JsonbIterator *iterator = JsonbIteratorInit(array);
	JsonbIteratorToken token;
	JsonbValue item;
	int count = 0;

	appendStringInfoChar(out, '[');
	while ((token = JsonbIteratorNext(&iterator, &item, true)) != WJB_DONE)
	{
		if (token != WJB_ELEM)
			continue;
		if (count++ > 0)
			appendStringInfoChar(out, ',');
		append_value(out, &item);
	}
	appendStringInfoChar(out, ']');
}

static void
append_value(StringInfo out, JsonbValue *value)
{
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();

	switch (value->type)
	{
		case jbvNull:
			appendStringInfoString(out, "null");
			break;
		case jbvBool:
			appendStringInfoString(out, value->val.boolean ? "true" : "false");
			break;
		case jbvNumeric:
			append_number(out, value->val.numeric);
			break;
		case jbvString:
			convert_string(value);
			append_string(out, value);
			break;
		case jbvBinary:
			if (JsonContainerIsObject(value->val.binary.data))
				append_object(out, value->val.binary.data);
			else
				append_array(out, value->val.binary.data);
			break;
		default:
			elog(ERROR, "unexpected jsonb value type: %d", (int) value->type);
	}
}

/* The buffer leaves room for a header, so that it becomes a bytea without a copy. */
static void
begin_digest(StringInfo out)
{
	initStringInfo(out);
	appendStringInfoSpaces(out, VARHDRSZ);
}

static bytea *
finish_digest(StringInfo out)
{
	Datum digest;

	SET_VARSIZE(out->data, out->len);
	digest = DirectFunctionCall1(sha256_bytea, PointerGetDatum(out->data));
	pfree(out->data);
	return DatumGetByteaP(digest);
}

bytea *
digest_jsonb(Jsonb *value)
{
	StringInfoData out;
	JsonbValue root;

	if (!JsonbExtractScalar(&value->root, &root))
		JsonbToJsonbValue(value, &root);

	begin_digest(&out);
	append_value(&out, &root);
	return finish_digest(&out);
}

bytea *
digest_jsonb_fields(JsonbPair *fields, int count)
{
	StringInfoData out;

	begin_digest(&out);
	append_fields(&out, fields, count);
	return finish_digest(&out);
}
