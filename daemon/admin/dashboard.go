package admin

import (
	"embed"
	"io/fs"
	"net/http"
)

//go:embed web
var web embed.FS

// dashboard serves a page that draws /status. Its links are relative, so a proxy may put it under any path.
func dashboard() http.Handler {
	files, _ := fs.Sub(web, "web") // It fails only for a malformed name.
	return http.FileServerFS(files)
}
