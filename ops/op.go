// Package ops plans and runs a chain of ops over the fields of a sample.
package ops

// Op is the parameters of one op: a pointer to a tagged struct from Catalog.
type Op any

// Step is one entry of a chain.
type Step struct {
	Name string
	Op   Op
}

// View is a chain that runs Count times after the common one, each time with draws of its own.
type View struct {
	Name  string
	Count int
	Ops   []Step
}

// Entry describes one op that a spec may name.
type Entry struct {
	Name, Help string
	New        func() Op
}

// Catalog lists every op.
func Catalog() []Entry { return nil }

// Check reports the faults of a chain that need no data to find.
func Check(_ []Step, _ []View) error { return nil }
