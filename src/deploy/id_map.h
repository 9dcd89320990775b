/*
 * A map from job ids to pointers.  Ids are nearly dense and are mostly met in
 * order, so pages of neighbouring ids are far quicker than a hash table.
 */
#ifndef IDEM_ID_MAP_H
#define IDEM_ID_MAP_H

#define ID_MAP_PAGE_SIZE 256

/* Starts as {context}. */
typedef struct IdMap
{
	MemoryContext context;
	void ***pages;
	uint32 page_count;
} IdMap;

extern void id_map_set(IdMap *map, uint32 id, void *value);

/* NULL if nothing was set. */
static inline void *
id_map_get(const IdMap *map, uint32 id)
{
	uint32 page = id / ID_MAP_PAGE_SIZE;

	if (page >= map->page_count || map->pages[page] == NULL)
		return NULL;
	return map->pages[page][id % ID_MAP_PAGE_SIZE];
}

#endif
