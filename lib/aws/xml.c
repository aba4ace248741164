/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "aws/xml.h"

#include <expat.h>
#include <malloc.h>
#include <stdlib.h>

#include "util/buf.h"
#include "util/text.h"

#define DEPTH_LIMIT 64
/* Far beyond what AWS sends. They bound the parser's memory, and its time for each byte. */
#define STRETCH_LIMIT ((size_t)1 << 20) /* from the end of one tag to the end of the next */
#define NAMES_LIMIT ((size_t)1 << 20)   /* bytes for the places and the attributes' names */
#define CHILDREN_LIMIT 256
#define SLICE ((size_t)64 << 10)

/* Where the elements with one path are. A list repeats its paths, so each is worked out once. */
struct place {
    struct place *parent;
    struct place *sibling;    /* in a ring, in the order of their first appearance */
    struct place *last_child; /* to be entered: its sibling is most likely the next */
    struct place *older;
    unsigned child_count;
    bool ignored;
    char *path;
    char name[]; /* with its prefix */
};

struct pc_xml {
    XML_Parser parser;
    char *root;
    pc_xml_element_f *element;
    void *arg;
    unsigned depth;
    struct place *place;
    struct place *newest;
    size_t names_size;
    size_t stretch;
    struct pc_buf text;
    struct pcloud_error failure;
};

static void wiping_free(void *block)
{
    if (block)
        explicit_bzero(block, malloc_usable_size(block));
    free(block);
}

static void *wiping_realloc(void *block, size_t size)
{
    void *fresh = malloc(size);

    if (fresh && block) {
        memcpy(fresh, block, PC_MIN(size, malloc_usable_size(block)));
        wiping_free(block);
    }
    return fresh;
}

static bool has_failed(const struct pc_xml *xml)
{
    return xml->failure.kind != PCLOUD_OK;
}

static int count_name(struct pc_xml *xml, size_t length)
{
    xml->names_size += sizeof(struct place) + length;
    if (xml->names_size > NAMES_LIMIT)
        return pc_fail_bad_answer(&xml->failure, "the answer has too many names");
    return 0;
}

static const char *without_prefix(const char *name)
{
    const char *colon = strrchr(name, ':');

    return colon ? colon + 1 : name;
}

static struct place *find_child(const struct place *parent, const char *name)
{
    struct place *child = parent->last_child;

    for (unsigned i = 0; i < parent->child_count; i++) {
        child = child->sibling;
        if (pc_equal(child->name, name))
            return child;
    }
    return NULL;
}

static struct place *add_place(struct pc_xml *xml, const char *name)
{
    struct place *parent = xml->place;
    const char *above = parent ? parent->path : "";
    size_t name_size = strlen(name) + 1;
    size_t path_size = strlen(above) + 1 + name_size;

    if (count_name(xml, name_size + path_size) < 0)
        return NULL;
    if (parent && parent->child_count == CHILDREN_LIMIT) {
        (void)pc_fail_bad_answer(&xml->failure, "the answer has too many names");
        return NULL;
    }
    struct place *place = calloc(1, sizeof(*place) + name_size + path_size);
    if (!place) {
        (void)pc_fail_no_memory(&xml->failure);
        return NULL;
    }
    memcpy(place->name, name, name_size);
    place->path = place->name + name_size;
    place->parent = parent;
    place->sibling = place;
    place->ignored = !parent || !xml->element;
    place->older = xml->newest;
    xml->newest = place;
    if (!parent)
        return place;
    pc_format(place->path, path_size, "%s%s%s", above, parent->parent ? "/" : "",
              without_prefix(name));
    if (parent->child_count++) {
        place->sibling = parent->last_child->sibling;
        parent->last_child->sibling = place;
    }
    return place;
}

static int enter(struct pc_xml *xml, const char *name, const char **attributes)
{
    struct place *parent = xml->place;

    if (++xml->depth > DEPTH_LIMIT)
        return pc_fail_bad_answer(&xml->failure, "the answer is nested too deeply");
    if (!parent && xml->root && !pc_equal(without_prefix(name), xml->root))
        return pc_fail_bad_answer(&xml->failure, "the answer is <%.60s>, not <%s>",
                                  without_prefix(name), xml->root);
    for (; *attributes; attributes += 2) {
        if (count_name(xml, strlen(*attributes)) < 0)
            return -1;
    }
    struct place *place = parent ? find_child(parent, name) : NULL;
    if (!place && !(place = add_place(xml, name)))
        return -1;
    if (parent)
        parent->last_child = place;
    xml->place = place;
    return 0;
}

static int leave(struct pc_xml *xml)
{
    struct place *place = xml->place;

    xml->depth--;
    xml->place = place->parent;
    if (place->ignored)
        return 0;
    if (xml->text.failed)
        return pc_fail_no_memory(&xml->failure);
    int rc = xml->element(xml->arg, place->path, pc_buf_text(&xml->text), &xml->failure);
    place->ignored = rc == PC_XML_IGNORE;
    return rc;
}

static void end_tag(struct pc_xml *xml, int rc)
{
    xml->stretch = 0;
    if (xml->text.length)
        pc_buf_truncate(&xml->text, 0);
    if (rc < 0)
        XML_StopParser(xml->parser, XML_FALSE);
}

static void on_start(void *arg, const char *name, const char **attributes)
{
    if (!has_failed(arg))
        end_tag(arg, enter(arg, name, attributes));
}

static void on_end(void *arg, const char *name PC_UNUSED)
{
    if (!has_failed(arg))
        end_tag(arg, leave(arg));
}

static void on_text(void *arg, const char *text, int length)
{
    struct pc_xml *xml = arg;

    if (xml->place && !xml->place->ignored)
        pc_buf_add(&xml->text, text, (size_t)length);
}

static void on_doctype(void *arg, const char *name PC_UNUSED, const char *system_id PC_UNUSED,
                       const char *public_id PC_UNUSED, int has_subset PC_UNUSED)
{
    struct pc_xml *xml = arg;

    (void)pc_fail_bad_answer(&xml->failure, "the answer has a DTD, which AWS never sends");
    XML_StopParser(xml->parser, XML_FALSE);
}

struct pc_xml *pc_xml_create(const char *root, pc_xml_element_f *element, void *arg)
{
    static const XML_Memory_Handling_Suite memory = { malloc, wiping_realloc, wiping_free };
    struct pc_xml *xml = calloc(1, sizeof(*xml));

    if (!xml)
        return NULL;
    xml->element = element;
    xml->arg = arg;
    xml->text.secret = true;
    xml->root = root ? strdup(root) : NULL;
    xml->parser = XML_ParserCreate_MM(NULL, &memory, NULL);
    if (!xml->parser || (root && !xml->root)) {
        pc_xml_destroy(xml);
        return NULL;
    }
    XML_SetUserData(xml->parser, xml);
    XML_SetElementHandler(xml->parser, on_start, on_end);
    XML_SetCharacterDataHandler(xml->parser, on_text);
    XML_SetStartDoctypeDeclHandler(xml->parser, on_doctype);
    return xml;
}

void pc_xml_destroy(struct pc_xml *xml)
{
    if (!xml)
        return;
    if (xml->parser)
        XML_ParserFree(xml->parser);
    for (struct place *place = xml->newest, *older; place; place = older) {
        older = place->older;
        free(place);
    }
    pc_buf_free(&xml->text);
    free(xml->root);
    free(xml);
}

static int parse(struct pc_xml *xml, const char *bytes, size_t length, bool last,
                 struct pcloud_error *err)
{
    xml->stretch += length;
    if (xml->stretch > STRETCH_LIMIT)
        return pc_fail_bad_answer(err, "the answer has a text or tag that is too long");
    if (XML_Parse(xml->parser, bytes, (int)length, last) == XML_STATUS_OK && !has_failed(xml))
        return 0;
    if (has_failed(xml))
        return pc_fail_as(err, xml->failure.kind, xml->failure.code, "%s", xml->failure.message);
    if (XML_GetErrorCode(xml->parser) == XML_ERROR_NO_MEMORY)
        return pc_fail_no_memory(err);
    return pc_fail_bad_answer(err, "the answer is %s: %s", last ? "cut short" : "not XML",
                              XML_ErrorString(XML_GetErrorCode(xml->parser)));
}

int pc_xml_feed(struct pc_xml *xml, const char *bytes, size_t length, struct pcloud_error *err)
{
    for (size_t at = 0; at < length; at += SLICE) {
        if (parse(xml, bytes + at, PC_MIN(SLICE, length - at), false, err) < 0)
            return -1;
    }
    return 0;
}

int pc_xml_finish(struct pc_xml *xml, struct pcloud_error *err)
{
    return parse(xml, "", 0, true, err);
}
