/* Keeps the records in which a field is above a limit. It is stateless.
 *
 *     config: {field: celsius, above: 30}
 */
#include "weir_field.h"

static weir_builder name;
static double limit;

static weir_error configure(weir_bytes config) {
    if (!weir_append_text(&name, weir_get(config, WEIR_PATH("field"))) ||
        !weir_float(weir_get(config, WEIR_PATH("above")), &limit)) {
        return "the config needs field, a name, and above, a number";
    }
    return NULL;
}

static weir_error process(weir_bytes record) {
    weir_path path = WEIR_PATH(name.data);
    weir_value found;
    double value;
    weir_error invalid = weir_read(record, &path, 1, &found);
    if (invalid == NULL && weir_float(found, &value) && value > limit) {
        weir_emit(record);
    }
    return invalid;
}

const weir_operator weir_main = {.configure = configure, .record = process};
