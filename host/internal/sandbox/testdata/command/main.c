/* A WASI command for the tests. It takes its input a line at a time, and echoes all but these. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): it declares POSIX */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static int runs;
static char *volatile kept;

static void show(const char *path) {
    char text[64] = "";
    struct stat status;
    FILE *file = fopen(path, "r");
    if (file == NULL || stat(path, &status) != 0) {
        printf("%s\n", errno == ENOENT ? "absent" : "refused");
        return;
    }
    (void)fseek(file, -3, SEEK_END);
    (void)fread(text, 1, sizeof text - 1, file);
    printf("%lld %s %d\n", (long long)status.st_size, text, fclose(file));
}

static void list(void) {
    DIR *folder = opendir("/");
    for (struct dirent *entry; folder != NULL && (entry = readdir(folder)) != NULL;) {
        puts(entry->d_name);
    }
}

static void act(const char *line, int argc, char **argv) {
    if (strcmp(line, "bad") == 0) {
        puts("half a result");
        (void)fputs("cannot take\nbad\n", stderr);
        exit(3);
    } else if (strcmp(line, "trap") == 0) {
        abort();
    } else if (strcmp(line, "hang") == 0) {
        for (;;) {
            kept = NULL;
        }
    } else if (strcmp(line, "hog") == 0) {
        while ((kept = malloc(1 << 20)) != NULL) {
        }
        exit(1);
    } else if (strcmp(line, "flood") == 0) {
        for (kept = calloc(1, 1 << 20); write(1, kept, 1 << 20) > 0;) {
        }
    } else if (strcmp(line, "warn") == 0) {
        (void)fputs("take care\n", stderr);
    } else if (strcmp(line, "quit") == 0) {
        puts("done\r\n");
        exit(fclose(stdout));
    } else if (strcmp(line, "world") == 0) {
        printf("%d %lld %d %d %s %s\n", ++runs, (long long)time(NULL), environ[0] != NULL, isatty(1), argv[0], argv[argc - 1]);
    } else if (strcmp(line, "draw") == 0) {
        printf("%u\n", arc4random());
    } else if (strcmp(line, "list") == 0) {
        list();
    } else if (strcmp(line, "change") == 0) {
        printf("%d %d %d %d\n", open("/a", O_WRONLY), open("/new", O_CREAT | O_RDONLY, 0600), unlink("/a"), mkdir("/d", 0700));
    } else if (line[0] == '/' || line[0] == '.') {
        show(line);
    } else {
        puts(line);
    }
}

int main(int argc, char **argv) {
    static char line[4096];
    while (fgets(line, sizeof line, stdin) != NULL) {
        line[strcspn(line, "\n")] = 0;
        act(line, argc, argv);
    }
    return 0;
}
