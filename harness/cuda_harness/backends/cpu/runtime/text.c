/* Device printf and assert. */
#include <stdio.h>
#include <unistd.h>

#include "runtime.h"

enum { MAX_TEXT = 4096 };

typedef struct {
    char text[MAX_TEXT];
    u32 length, argument_count;
    u64 next_argument;
    Site site;
} Printer;

#define APPEND(printer, ...)                                                                           \
    ((printer)->length += snprintf((printer)->text + (printer)->length, MAX_TEXT - (printer)->length, __VA_ARGS__), \
     (printer)->length = MIN((printer)->length, MAX_TEXT - 1))

static const char *read_string(char text[MAX_TEXT], u64 address, Site site) {
    if (!address) return "(null)";
    u32 length = 0;
    while (length < MAX_TEXT - 1 && (text[length] = ptx_load_u8(address + length, site))) length++;
    text[length] = 0;
    return text;
}

static u64 take_argument(Printer *printer, u32 width) {
    u64 address = (printer->next_argument + width - 1) & -(u64)width;
    printer->next_argument = address + width;
    printer->argument_count++;
    /* A format that asks for too much prints rubbish on hardware, and does no more harm than that. */
    const Region *region = region_at(address);
    u64 offset = offset_of(address), value = 0;
    if (is_inside(region, offset, width)) memcpy(&value, region->data + offset, width);
    return value;
}

static void print_argument(Printer *printer, const char *conversion, char letter) {
    char text[MAX_TEXT];
    if (strchr("aAeEfFgG", letter)) {
        union { u64 bits; double value; } number = {take_argument(printer, 8)};
        APPEND(printer, conversion, number.value);
    } else if (letter == 's') {
        APPEND(printer, conversion, read_string(text, take_argument(printer, 8), printer->site));
    } else if (letter == 'p' || strpbrk(conversion, "lzjt")) {
        APPEND(printer, conversion, take_argument(printer, 8));
    } else {
        APPEND(printer, conversion, (u32)take_argument(printer, 4));
    }
}

/* `format` is at a percent sign. Returns what follows the conversion. */
static const char *print_conversion(Printer *printer, const char *format) {
    char conversion[128] = "%";
    u32 length = 1;
    for (format++; *format && strchr("-+ #0123456789.*hlzjt", *format) && length < 100; format++) {
        if (*format == '*') length += sprintf(conversion + length, "%d", (s32)take_argument(printer, 4) % MAX_TEXT);
        else conversion[length++] = *format;
    }
    char letter = conversion[length] = *format;
    if (letter == '%') APPEND(printer, "%%");
    else if (letter && strchr(strchr(conversion, 'l') ? "aAeEfFgGdiouxX" : "aAeEfFgGdiouxXcsp", letter))
        print_argument(printer, conversion, letter);
    else APPEND(printer, "%s", conversion);
    return letter ? format + 1 : format;
}

u32 ptx_printf(u64 format_address, u64 arguments, Site site) {
    char text[MAX_TEXT];
    Printer printer = {.next_argument = arguments, .site = site};
    for (const char *format = read_string(text, format_address, site); *format;) {
        int literal = strcspn(format, "%");
        APPEND(&printer, "%.*s", literal, format);
        format = format[literal] ? print_conversion(&printer, format + literal) : format + literal;
    }
    return write(STDOUT_FILENO, printer.text, printer.length) < 0 ? -1u : printer.argument_count;
}

void ptx_assert_failed(u64 condition, Site site) {
    static char text[MAX_TEXT];
    report_and_stop(ASSERTION, read_string(text, condition, site), site);
}
