// Command ec2 serves the simulation of EC2 from a pod. Its arguments are the
// IDs of the instances that exist.
package main

import (
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"time"

	"lull.dev/lull/internal/bundled/ec2sim"
)

func main() {
	cloud, err := ec2sim.Start(time.Now)
	if err != nil {
		log.Fatal(err)
	}
	for _, id := range os.Args[1:] {
		cloud.Launch(ec2sim.Instance{ID: id})
	}
	loopback, err := url.Parse(cloud.URL)
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{Addr: ":8080", Handler: httputil.NewSingleHostReverseProxy(loopback), ReadHeaderTimeout: time.Minute}
	log.Fatal(server.ListenAndServe())
}
