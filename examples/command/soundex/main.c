/* soundex: prints each name on standard input after its Soundex code. With -c it prints only the codes. */
#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* The digit of each letter. A vowel (0) parts two equal digits, and H and W (-) do not. */
static const char digits[] = "0123012-02245501262301-202";

static bool encode(const char *name, char code[5]) {
    size_t size = 0;
    char last = 0;
    memcpy(code, "0000", 5);
    for (; *name != 0 && size < 4; name++) {
        int letter = toupper((unsigned char)*name);
        if (letter < 'A' || letter > 'Z') {
            continue;
        }
        char digit = digits[letter - 'A'];
        if (size == 0) {
            code[size++] = (char)letter;
        } else if (digit > '0' && digit != last) {
            code[size++] = digit;
        }
        if (digit != '-') {
            last = digit;
        }
    }
    return size > 0;
}

int main(int argc, char **argv) {
    bool only_codes = argc > 1 && strcmp(argv[1], "-c") == 0;
    char name[1024];
    char code[5];
    while (fgets(name, sizeof name, stdin) != NULL) {
        name[strcspn(name, "\r\n")] = 0;
        if (!encode(name, code)) {
            (void)fprintf(stderr, "soundex: no letter in \"%s\"\n", name);
            return 1;
        }
        if (only_codes) {
            puts(code);
        } else {
            printf("%s %s\n", code, name);
        }
    }
    return 0;
}
