/*
 * Checks names.  What they may not hold is what selectors use as syntax.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "catalog/names.h"

/* Unicode's White_Space beyond ASCII, and the two spaces of no width that editors leave behind. */
static bool
is_wide_space(pg_wchar code)
{
	return code == 0x85 || code == 0xA0 || code == 0x1680 || (code >= 0x2000 && code <= 0x200B) ||
		code == 0x2028 || code == 0x2029 || code == 0x202F || code == 0x205F || code == 0x3000 ||
		code == 0xFEFF;
}

static bool
holds_wide_space(const char *name, int length)
{
	const unsigned char *next;

	/* Only these two encodings number their characters as Unicode does. */
	if (GetDatabaseEncoding() != PG_UTF8 && GetDatabaseEncoding() != PG_LATIN1)
		return false;
	for (next = (const unsigned char *) name; next < (const unsigned char *) name + length;
		 next += pg_encoding_mblen(GetDatabaseEncoding(), (const char *) next))
	{
		if (is_wide_space(GetDatabaseEncoding() == PG_UTF8 ? utf8_to_unicode(next) : *next))
			return true;
	}
	return false;
}

const char *
name_fault(const char *name, int length)
{
	bool ascii = true;

	if (length == 0)
		return "must not be empty";
	if (length > NAME_MAX_BYTES)
		return psprintf("must not be longer than %d bytes", NAME_MAX_BYTES);
	for (int i = 0; i < length; i++)
	{
		char c = name[i];

		if (c == ' ' || (c >= '\t' && c <= '\r'))
			return "must not hold white space";
		if (c == '/' || c == ',' || c == '+' || c == '@' || c == '*' || c == ':' || c == '"')
			return psprintf("must not hold \"%c\"", c);
		ascii = ascii && !IS_HIGHBIT_SET(c);
	}
	return !ascii && holds_wide_space(name, length) ? "must not hold white space" : NULL;
}

char *
name_require(Datum name, const char *what)
{
	char *string = TextDatumGetCString(name);
	const char *fault = name_fault(string, (int) strlen(string));

	if (fault != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("invalid %s name \"%.*s\"", what,
						pg_mbcliplen(string, (int) strlen(string), NAME_MAX_BYTES), string),
				 errdetail("A name %s.", fault)));
	return string;
}
