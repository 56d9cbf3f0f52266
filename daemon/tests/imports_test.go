// Package tests holds the checks that concern the whole module.
package tests

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/shardfeed/shardfeed/"

// rules say which of the module's packages a package may import, and which others it may not. The first match holds.
// A pattern is an import path, or with "/..." a tree of them.
var rules = []struct{ pattern, may, mayNot string }{
	{"ops/sample", "", inputOutput},
	{"ops/kernel/guard", "ops/...", ""}, // Maps guard pages for tests.
	{"ops/kernel/...", "ops/sample ops/kernel/...", inputOutput},
	{"ops/codec/...", "ops/sample ops/kernel/... ops/codec/...", inputOutput},
	{"ops/...", "ops/...", inputOutput},
	{"shard", "", inputOutput},
	{"shard/dataset/...", "shard/dataset/... ops/sample ops/codec", messaging},
	{"cache/...", "cache/...", images + messaging},
	{"coordinator/member", "", images + "github.com/nats-io/..."},
	{"coordinator", "", images + "github.com/nats-io/nats-server/... github.com/hashicorp/..."},
	{"daemon/spec/...", "daemon/spec/... daemon/wire ops/... shard/...", messaging},
	{"daemon/produce/...", "daemon/spec daemon/wire ops/... shard/... cache", messaging},
	{"daemon/wire", "", images},
	{"daemon/shm", "", images + messaging},
	{"daemon/bus", "coordinator/member", images},
	{"daemon/stream", "daemon/wire daemon/shm", images},
	{"daemon/home", "daemon/wire", images},
	{"daemon/client", "daemon/wire daemon/shm daemon/home", images + "github.com/nats-io/nats-server/..."},
	{"daemon/...", "daemon/... coordinator/... shard/... cache ops/...", ""},
	{"deploy/...", "deploy/... daemon/...", ""},
}

const (
	inputOutput = "os/... net/... " + messaging
	messaging   = "github.com/nats-io/... github.com/hashicorp/... "
	images      = "image/... golang.org/x/image/... "
)

func matches(patterns, path string) bool {
	return slices.ContainsFunc(strings.Fields(patterns), func(pattern string) bool {
		top, tree := strings.CutSuffix(pattern, "/...")
		return path == top || tree && strings.HasPrefix(path, top+"/")
	})
}

type goPackage struct {
	ImportPath        string
	Standard          bool
	Imports, CgoFiles []string
}

func list(t *testing.T, cgo string, arguments ...string) (packages []goPackage) {
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"list", "-json=ImportPath,Standard,Imports,CgoFiles"}, arguments...)...)
	cmd.Env, cmd.Stderr = append(cmd.Environ(), "CGO_ENABLED="+cgo), t.Output()
	out, err := cmd.Output()
	for decoder := json.NewDecoder(bytes.NewReader(out)); err == nil && decoder.More(); {
		packages = append(packages, goPackage{})
		err = decoder.Decode(&packages[len(packages)-1])
	}
	if err != nil || len(packages) == 0 {
		t.Fatalf("go list %v: %v", arguments, err)
	}
	return packages
}

func TestImportsGoOneWay(t *testing.T) {
	for _, p := range list(t, "1", "-tags", "libdeflate", "../../...") {
		name := strings.TrimPrefix(p.ImportPath, module)
		at := slices.IndexFunc(rules, func(r struct{ pattern, may, mayNot string }) bool { return matches(r.pattern, name) })
		if at < 0 {
			t.Errorf("%s has no place in the layout", name)
			continue
		}
		for _, path := range p.Imports {
			path, ours := strings.CutPrefix(path, module)
			if ours && !matches(rules[at].may, path) || !ours && matches(rules[at].mayNot, path) {
				t.Errorf("%s must not import %s", name, path)
			}
		}
		if len(p.CgoFiles) > 0 && name != "ops/codec" {
			t.Errorf("%s uses cgo, which belongs in ops/codec", name)
		}
	}
}

func TestTheClientBuildsWithoutCgo(t *testing.T) {
	for _, p := range list(t, "1", "-deps", "../client") {
		if len(p.CgoFiles) > 0 && !p.Standard {
			t.Errorf("the client depends on %s, which uses cgo", p.ImportPath)
		}
	}
	list(t, "0", "-export", "../client") // Compiles it.
}
