package sample

// Shape is the length of each axis. A scalar has none.
type Shape []int

// Elements returns the product of the axes.
func (s Shape) Elements() int {
	n := 1
	for _, length := range s {
		n *= length
	}
	return n
}

// Size is the height and width of a plane.
type Size struct{ H, W int }
