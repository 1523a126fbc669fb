package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/tools/internal/weirtest"
)

var (
	codeBlock   = regexp.MustCompile("(?s)```.*?```")
	localLink   = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	headingLine = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func prose(path string) string { return codeBlock.ReplaceAllString(weirtest.Contents(path), "") }

func anchors(path string) (names []string) {
	for _, match := range headingLine.FindAllStringSubmatch(prose(path), -1) {
		names = append(names, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	t.Chdir(weirtest.Root(t))
	pages, err := filepath.Glob("docs/*.md")
	weirtest.Check(t, err)
	for _, page := range pages {
		if !strings.Contains(prose("README.md"), "("+filepath.ToSlash(page)+")") {
			t.Errorf("the README does not list %s", page)
		}
	}
	for _, page := range append(pages, "README.md", "CHANGELOG.md") {
		for _, link := range localLink.FindAllStringSubmatch(prose(page), -1) {
			target := filepath.Join(filepath.Dir(page), cmp.Or(link[1], filepath.Base(page)))
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if link[2] != "" && !slices.Contains(anchors(target), link[2]) {
				t.Errorf("%s: %s has no heading #%s", page, target, link[2])
			}
		}
	}
}
