/*
 * A hash table of strings, and their byte order.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"

#include "common/compat.h"
#include "common/dictionary.h"

#define FIRST_CAPACITY 16

typedef struct Spelling
{
	const char *bytes;
	int length;
} Spelling;

typedef struct WordEntry
{
	Spelling spelling;
	int32 number;
	uint32 hash;
	char status;
} WordEntry;

#define SH_PREFIX word
#define SH_ELEMENT_TYPE WordEntry
#define SH_KEY_TYPE Spelling
#define SH_KEY spelling
#define SH_HASH_KEY(table, key) hash_bytes((const unsigned char *) (key).bytes, (key).length)
#define SH_EQUAL(table, a, b)                                                                      \
	((a).length == (b).length && memcmp((a).bytes, (b).bytes, (a).length) == 0)
#define SH_STORE_HASH
#define SH_GET_HASH(table, entry) (entry)->hash
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

#define ST_SORT sort_by_word
#define ST_ELEMENT_TYPE int32
#define ST_COMPARE_ARG_TYPE text *const
#define ST_COMPARE(a, b, words) strcmp(VARDATA((words)[*(a)]), VARDATA((words)[*(b)]))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

Dictionary *
dictionary_create(void)
{
	Dictionary *dictionary = palloc(sizeof(Dictionary));

	*dictionary = (Dictionary){.words = palloc(FIRST_CAPACITY * sizeof(text *)),
							   .capacity = FIRST_CAPACITY,
							   .numbers = word_create(CurrentMemoryContext, FIRST_CAPACITY, NULL),
							   .context = CurrentMemoryContext};
	return dictionary;
}

text *
word_make(MemoryContext context, const char *bytes, int length)
{
	text *word = MemoryContextAlloc(context, VARHDRSZ + length + 1);

	SET_VARSIZE(word, VARHDRSZ + length);
	memcpy(VARDATA(word), bytes, length);
	VARDATA(word)[length] = '\0';
	return word;
}

int32
dictionary_add(Dictionary *dictionary, const char *bytes, int length)
{
	bool found;
	WordEntry *entry = word_insert(dictionary->numbers, (Spelling){bytes, length}, &found);

	if (found)
		return entry->number;

	if (dictionary->count == dictionary->capacity)
	{
		dictionary->capacity *= 2;
		dictionary->words = repalloc(dictionary->words, dictionary->capacity * sizeof(text *));
	}
	entry->number = dictionary->count++;
	dictionary->words[entry->number] = word_make(dictionary->context, bytes, length);
	entry->spelling.bytes = VARDATA(dictionary->words[entry->number]);
	return entry->number;
}

int32
dictionary_find(const Dictionary *dictionary, const char *bytes, int length)
{
	WordEntry *entry = word_lookup(dictionary->numbers, (Spelling){bytes, length});

	return entry != NULL ? entry->number : -1;
}

int32 *
words_order(text *const *words, int32 count)
{
	int32 *order = palloc(count * sizeof(int32));

	for (int32 i = 0; i < count; i++)
		order[i] = i;
	sort_by_word(order, count, words);
	return order;
}
