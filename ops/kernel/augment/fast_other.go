//go:build !amd64

package augment

func lookUpFast(int, []byte, *[3][256]byte) int            { return 0 }
func extremesFast(int, []byte, *[2][96]byte) int           { return 0 }
func sumFast(int, []byte) (done, sum int)                  { return 0, 0 }
func sumGreyFast(int, []byte) (done, sum int)              { return 0, 0 }
func saturateFast(int, []byte, int32) int                  { return 0 }
func turnHueFast(int, []byte, int32) int                   { return 0 }
func sharpenFast(int, []byte, []byte, int, int, int32) int { return 0 }
func blurDownFast(int, []int16, []byte, []tap) int         { return 0 }
func blurAlongFast(int, []byte, []int16, []tap) int        { return 0 }
func nearestFast(int, []byte, []byte, int, *path) int      { return 0 }
func bilinearFast(int, []byte, []byte, int, *path) int     { return 0 }
