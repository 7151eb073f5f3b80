# For tens of millions of posts and more: larger shards than the defaults, so that a shuffle's pieces stay large.
engine: cluster
part_bytes: 67108864
bucket_posts: 600000
read:
  split_bytes: 100663296
