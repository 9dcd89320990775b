/*
 * Sorts visits.  For many, a radix sort takes a tenth of quicksort's time.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "graph/walk.h"

#define DIGIT_BITS 10
#define DIGIT_VALUES (1 << DIGIT_BITS)
#define RADIX_SORT_FROM 256

static inline uint64
sort_key(Visit visit)
{
	return (uint64) visit.depth << 32 | (uint32) visit.node;
}

static int
compare_visits(const void *a, const void *b)
{
	uint64 first = sort_key(*(const Visit *) a);
	uint64 second = sort_key(*(const Visit *) b);

	return (first > second) - (first < second);
}

/* Stable, so that the order by the lower digits holds. */
static void
sort_by_digit(Visit *visits, Visit *spare, int32 count, int shift)
{
	int32 ends[DIGIT_VALUES] = {0};

	CHECK_FOR_INTERRUPTS();
	memcpy(spare, visits, count * sizeof(Visit));
	for (int32 i = 0; i < count; i++)
		ends[(sort_key(spare[i]) >> shift) % DIGIT_VALUES]++;
	for (int digit = 1; digit < DIGIT_VALUES; digit++)
		ends[digit] += ends[digit - 1];
	for (int32 i = count - 1; i >= 0; i--)
		visits[--ends[(sort_key(spare[i]) >> shift) % DIGIT_VALUES]] = spare[i];
}

static void
radix_sort(Visit *visits, int32 count)
{
	Visit *spare = palloc(count * sizeof(Visit));
	uint64 unsorted_bits = 0;

	for (int32 i = 0; i < count; i++)
		unsorted_bits |= sort_key(visits[i]);
	for (int shift = 0; shift < 64; shift++)
	{
		if ((unsorted_bits >> shift) & 1)
		{
			sort_by_digit(visits, spare, count, shift);
			unsorted_bits &= ~((uint64) (DIGIT_VALUES - 1) << shift);
		}
	}
	pfree(spare);
}

void
visits_sort(Visit *visits, int32 count)
{
	if (count < RADIX_SORT_FROM)
		qsort(visits, count, sizeof(Visit), compare_visits);
	else
		radix_sort(visits, count);
}
