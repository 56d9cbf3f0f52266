// Gen writes the JSON Schema, the Python helpers and the op reference from the tags of the spec's Go definitions.
// Its argument is the root of the repository.
package main

import (
	"encoding/json"
	"log"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/shardfeed/shardfeed/daemon/spec"
	"github.com/shardfeed/shardfeed/ops"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: gen ROOT")
	}
	page, err := os.ReadFile(filepath.Join(os.Args[1], "docs/ops.md"))
	if err != nil {
		log.Fatal(err)
	}
	for name, text := range map[string]string{
		"daemon/client/python/shardfeed/spec.schema.json": schema(),
		"daemon/client/python/shardfeed/ops.py":           python(),
		"docs/ops.md":                                     reference(string(page)),
	} {
		if err := os.WriteFile(filepath.Join(os.Args[1], name), []byte(text), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

func paramsOf(op ops.Entry) []spec.Param { return spec.Params(reflect.TypeOf(op.New())) }

func needsValue(params []spec.Param) bool {
	return slices.ContainsFunc(params, func(p spec.Param) bool { return p.Required })
}

// defaultOf returns a parameter's default as JSON would decode it, or nil.
func defaultOf(p spec.Param) (value any) {
	if p.Default != "" && json.Unmarshal([]byte(p.Default), &value) != nil {
		return p.Default
	}
	return value
}
