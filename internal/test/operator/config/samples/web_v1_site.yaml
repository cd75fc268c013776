apiVersion: web.example.com/v1
kind: Site
metadata:
  name: blog
  namespace: default
spec:
  image: nginx:1.29
  crawlers: 1
