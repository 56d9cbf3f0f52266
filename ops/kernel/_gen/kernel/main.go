// Command kernel writes the amd64 assembly of package kernel.
package main

import . "github.com/mmcloughlin/avo/build"

func main() {
	Generate()
}
