/*
 * Tokens are version 8 UUIDs, whose layout RFC 9562 leaves to their maker: six
 * bytes of run, six that are random but for the version and variant, and four
 * of step.  Workers hold them across upgrades, so this must not change.
 */
#include "postgres.h"

#include "idempotency/keys.h"
#include "runs/token.h"

#define RUN_BYTES 6
#define VERSION_BYTE 6
#define STEP_START 12
#define STEP_BYTES 4

static void
put_number(unsigned char *bytes, int length, uint64 number)
{
	for (int i = length - 1; i >= 0; i--, number >>= 8)
		bytes[i] = number & 0xff;
}

static uint64
get_number(const unsigned char *bytes, int length)
{
	uint64 number = 0;

	for (int i = 0; i < length; i++)
		number = number << 8 | bytes[i];
	return number;
}

pg_uuid_t *
token_new(int64 run, int32 step)
{
	pg_uuid_t *token = key_new_uuid();

	put_number(token->data, RUN_BYTES, run);
	token->data[VERSION_BYTE] = 0x80 | (token->data[VERSION_BYTE] & 0x0f);
	put_number(token->data + STEP_START, STEP_BYTES, step);
	return token;
}

int64
token_run(const pg_uuid_t *token)
{
	return (int64) get_number(token->data, RUN_BYTES);
}

int32
token_step(const pg_uuid_t *token)
{
	return (int32) get_number(token->data + STEP_START, STEP_BYTES);
}
