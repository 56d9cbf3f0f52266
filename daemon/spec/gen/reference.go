package main

import (
	"fmt"
	"strings"

	"github.com/shardfeed/shardfeed/daemon/spec"
	"github.com/shardfeed/shardfeed/ops"
)

const marker = "<!-- `go generate` writes the rest of this page from the Go definitions. -->"

// reference keeps the head of the page, and replaces all that follows the marker.
func reference(page string) string {
	head, _, _ := strings.Cut(page, marker)
	var links []string
	var sections strings.Builder
	for _, op := range ops.Catalog() {
		links = append(links, fmt.Sprintf("[`%[1]s`](#%[1]s)", op.Name))
		fmt.Fprintf(&sections, "\n### %s\n\n%s\n\n| Parameter | Value | Default | Meaning |\n|---|---|---|---|\n", op.Name, op.Help)
		for _, p := range paramsOf(op) {
			preset := ""
			if p.Required {
				preset = "required"
			} else if p.Default != "" {
				preset = "`" + p.Default + "`"
			}
			fmt.Fprintf(&sections, "| `%s` | %s | %s | %s |\n", p.Name, spec.Describe(p.Type, p.Rules), preset, p.Help)
		}
	}
	return head + marker + "\n\n## Reference\n\n" + strings.Join(links, ",\n") + "\n" + sections.String()
}
